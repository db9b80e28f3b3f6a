#pragma once

#include <cstddef>
#include <variant>
#include <vector>

#include "messages/outputs.hpp"
#include "messages/released_answers.hpp"
#include "messages/rows.hpp"
#include "messages/watches.hpp"

// The messages that pass between a cluster's tasks.
namespace tidegate {

/// Rows on their way to a table stage, not to a shard.
struct TableRows : RowBatch {};

/// A message for an actor that another task runs.
struct RemoteMessage {
  std::size_t task = 0;
  /// A feature of the row set or the group that it is for. Unused for a router or a trigger key.
  std::size_t feature = 0;
  std::variant<RowBatch, TableRows, ChangeBatch, AskBatch, std::vector<Watch>, TimedOutWatches, ReplyBatch,
               Wakeup, ReleasedAnswers>
      message;
};

/// Carries messages to the actors that other tasks run. It must not keep a message's credit, or the chunk's
/// reader would wait for the other task.
class RemoteTransport {
 public:
  virtual ~RemoteTransport() = default;
  virtual void send(RemoteMessage message) = 0;
};

}  // namespace tidegate
