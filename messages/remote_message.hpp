#pragma once

#include <cstddef>
#include <variant>
#include <vector>

#include "messages/outputs.hpp"
#include "messages/rows.hpp"
#include "messages/watches.hpp"

// Which of a cluster's tasks runs which actor, and the messages that pass between tasks.
namespace tidegate {

/// The task that reads a source's partition, and holds the triggers in it.
inline std::size_t task_of_partition(std::size_t source, std::size_t partition, std::size_t tasks) {
  return (source + partition) % tasks;
}

/// The task that runs a feature's table stage and its publisher.
inline std::size_t task_of_feature(std::size_t feature, std::size_t tasks) {
  return tasks - 1 - feature % tasks;
}

/// Rows on their way to a table stage, not to a shard.
struct TableRows : RowBatch {};

/// A message for an actor that another task runs.
struct RemoteMessage {
  std::size_t task = 0;
  /// A feature of the row set or the group that it is for. Unused for a router or a trigger key.
  std::size_t feature = 0;
  std::variant<RowBatch, TableRows, ChangeBatch, AskBatch, std::vector<Watch>, TimedOutWatches, ReplyBatch,
               Wakeup>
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
