#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/time.hpp"

namespace tidegate {

/// The simulator's stand-in for a consumer group. It assigns the tasks evenly, moves as few as it can, and
/// drops a member whose heartbeats have stopped for the session timeout.
class SimulatedGroup {
 public:
  SimulatedGroup(std::size_t tasks, Duration session_timeout)
      : session_timeout_(session_timeout), owners_(tasks), former_owners_(tasks) {}

  bool has(std::size_t node) const { return expiries_.contains(node); }
  std::optional<std::size_t> owner(std::size_t task) const { return owners_[task]; }
  std::optional<std::size_t> former_owner(std::size_t task) const { return former_owners_[task]; }

  /// Adds the node, or resumes its heartbeats if it is a member already.
  void join(std::size_t node);
  void leave(std::size_t node);
  void stop_heartbeats(std::size_t node, ArrivalTime now);

  ArrivalTime next_expiry() const;
  void expire(ArrivalTime now);

 private:
  void rebalance();

  Duration session_timeout_;
  /// When each member's session ends; infinite while it sends heartbeats.
  std::map<std::size_t, ArrivalTime> expiries_;
  std::vector<std::optional<std::size_t>> owners_;
  std::vector<std::optional<std::size_t>> former_owners_;
};

}  // namespace tidegate
