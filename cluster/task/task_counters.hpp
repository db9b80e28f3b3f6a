#pragma once

#include <map>
#include <string>

#include "messages/admin_response.hpp"
#include "messages/snapshot.hpp"

namespace tidegate::cluster {

/// All the counts in a task's findings that only ever rise, by name. They are part of the task's state, so
/// that they go on from where they were when it moves or starts again.
class TaskCounters {
 public:
  static TaskCounters of(AdminResponse found);
  /// All are 0 in a state that has none. Throws a Failure if they are damaged.
  static TaskCounters read(const SavedState& saved);
  StreamWrite write() const;

  void add(const TaskCounters& more);
  /// Keeps the greater of each.
  void raise_to(const TaskCounters& other);
  /// Replaces the counts in the rows that `found` has.
  void fill(AdminResponse& found) const;

 private:
  /// Without those that are 0. A double is exact up to 2^53, and Prometheus keeps no more.
  std::map<std::string, double> values_;
};

}  // namespace tidegate::cluster
