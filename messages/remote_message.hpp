#pragma once

#include <cstddef>
#include <variant>
#include <vector>

#include "messages/outputs.hpp"
#include "messages/rows.hpp"
#include "messages/watches.hpp"

// How a cluster's tasks share the actors, and what passes between them.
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
  std::size_t feature = 0;  ///< Unless it is for a router or a trigger key.
  std::variant<RowBatch, TableRows, ChangeBatch, AskBatch, std::vector<Watch>, TimedOutWatches, AnswerBatch,
               Wakeup>
      message;
};

/// Stands for the other tasks. It must not keep a message's credit.
class RemoteTransport {
 public:
  virtual ~RemoteTransport() = default;
  virtual void send(RemoteMessage message) = 0;
};

}  // namespace tidegate
