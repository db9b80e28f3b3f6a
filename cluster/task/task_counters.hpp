#pragma once

#include <map>
#include <string>

#include "messages/admin_response.hpp"
#include "messages/snapshot.hpp"

namespace tidegate::cluster {

/// The monotonic counters in a task's admin response, by name. They are saved with the task's state, so that
/// they do not fall back to 0 when it moves or restarts.
class TaskCounters {
 public:
  static TaskCounters of(AdminResponse response);
  /// All counters are 0 if the state has none. Throws a Failure if they are damaged.
  static TaskCounters read(const SavedState& saved);
  StreamWrite write() const;

  void add(const TaskCounters& more);
  /// Keeps the greater value of each counter.
  void raise_to(const TaskCounters& other);
  /// Overwrites the counters in the rows that the response already has.
  void fill(AdminResponse& response) const;

 private:
  /// Counters that are 0 are left out. A double is exact up to 2^53, which is also all that Prometheus keeps.
  std::map<std::string, double> values_;
};

}  // namespace tidegate::cluster
