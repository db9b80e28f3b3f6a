#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/time.hpp"

namespace tidegate {

/// Stands for a consumer group: it shares the tasks evenly among its members, moves as few as it can, and
/// drops a member that has been silent for the session timeout.
class SimulatedGroup {
 public:
  SimulatedGroup(std::size_t tasks, Duration session_timeout)
      : session_timeout_(session_timeout), owners_(tasks), former_owners_(tasks) {}

  bool has(std::size_t node) const { return expiries_.contains(node); }
  std::optional<std::size_t> owner(std::size_t task) const { return owners_[task]; }
  std::optional<std::size_t> former_owner(std::size_t task) const { return former_owners_[task]; }

  /// For a member, ends its silence.
  void join(std::size_t node);
  void leave(std::size_t node);
  void stop_heartbeats(std::size_t node, ArrivalTime now);

  ArrivalTime next_expiry() const;
  void expire(ArrivalTime now);

 private:
  void rebalance();

  Duration session_timeout_;
  std::map<std::size_t, ArrivalTime> expiries_;  ///< By member; infinite while it is heard.
  std::vector<std::optional<std::size_t>> owners_;
  std::vector<std::optional<std::size_t>> former_owners_;
};

}  // namespace tidegate
