#pragma once

#include <string>
#include <vector>

#include "messages/answers.hpp"
#include "messages/output_batch.hpp"

namespace tidegate {

/// A need whose wait is over, and whose values must now be read from an external store.
struct StoreRead {
  Answer answer;  ///< The answer by the notifications alone: `as_of` is the time of the newest one.
  std::string key;
  EventTime read_time;
  ArrivalTime deadline;
};

/// Does the I/O with external stores, off the actors' threads. Any thread may call it, and no call blocks.
class StoreReads {
 public:
  virtual ~StoreReads() = default;
  /// Each read comes back to its router as an answer that is `fetched`.
  virtual void submit(std::vector<StoreRead> reads) = 0;
  /// Takes a published feature's records. They reach its output once its store has acknowledged them.
  virtual void write(std::size_t feature, OutputBatch records) = 0;
};

}  // namespace tidegate
