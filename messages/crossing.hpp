#pragma once

#include <cstddef>
#include <variant>
#include <vector>

#include "messages/outputs.hpp"
#include "messages/rows.hpp"
#include "messages/waits.hpp"

// How a cluster's tasks share the actors, and what passes between them.
namespace tidegate {

/// The task that reads a source's partition, and holds the triggers in it.
inline std::size_t task_of(std::size_t source, std::size_t partition, std::size_t tasks) {
  return (source + partition) % tasks;
}

/// The task that runs a feature's table stage and its publisher.
inline std::size_t home_of(std::size_t feature, std::size_t tasks) {
  return tasks - 1 - feature % tasks;
}

/// Rows on their way to a table stage, not to a shard.
struct TableRows : RowBatch {};

/// A message for an actor that another task runs.
struct Crossing {
  std::size_t task = 0;
  std::size_t feature = 0;  ///< Unless it is for a router or a trigger key.
  std::variant<RowBatch, TableRows, ChangeBatch, AskBatch, std::vector<Watch>, Overdue, AnswerBatch, Wakening>
      message;
};

/// Stands for the other tasks. It must not keep a message's credit.
class Elsewhere {
 public:
  virtual ~Elsewhere() = default;
  virtual void send(Crossing crossing) = 0;
};

}  // namespace tidegate
