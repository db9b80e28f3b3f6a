#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/number.hpp"
#include "messages/chunk.hpp"
#include "messages/output_batch.hpp"
#include "messages/progress.hpp"
#include "plan/destinations.hpp"

namespace tidegate {

/// Records on their way to the sink.
struct OutputDelivery {
  OutputBatch records;
  Credit credit;  ///< Set if the sender waits for them to be written.
};

/// A change of a published key at one event time. `before` and `after` are JSON, or empty if the key had no
/// value.
struct ValueChange {
  EventTime time;
  std::string key;
  std::string before;
  std::string after;
  /// With `time`, keeps a write to a store from replacing a newer value. Anywhere else it is set only for a
  /// window that a repair publishes again, to the date of that step in microseconds.
  Number revision;
};

/// The changes of one shard of a published feature that `progress` has made final.
struct ChangeBatch {
  std::vector<ValueChange> changes;
  std::shared_ptr<const Progress> progress;
  Credit credit;
};

}  // namespace tidegate
