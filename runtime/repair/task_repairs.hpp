#pragma once

#include <algorithm>
#include <deque>
#include <string_view>
#include <vector>

#include "messages/snapshot.hpp"
#include "runtime/repair/host.hpp"
#include "runtime/repair/repair_coordinator.hpp"

namespace tidegate {

class Repairs;

/// A task's part in the repairs of its cluster: it pursues the goals that it is set and, in the first task,
/// also sets them. Only the driving thread uses it.
class TaskRepairs {
 public:
  /// The references must outlive it. `saved` may be null.
  TaskRepairs(const RepairHost& host, Repairs& repairs, const SavedState* saved);

  /// As `Repairs::handle`. A task other than the first gives only the keys that it has for `compare`.
  RepairReport handle(const RepairRequest& request);
  bool is_pending(const RepairRequest& request) const;
  /// Takes a packed `RepairNote` from the inbox. Throws a Failure if it is damaged.
  void receive(std::string_view bytes);
  bool is_under_way() const {
    return is_unsaved_ || std::ranges::any_of(state_.pursuits, [](const Pursuit& pursuit) {
             return pursuit.reported != Pursuit::Reported::all;
           });
  }
  void step();
  void save(Snapshot& snapshot);

 private:
  struct Pursuit {
    enum class Reported : std::uint8_t { nothing, step, all };
    RepairGoal goal;
    bool has_begun = false;
    std::string refusal;
    TIDEGATE_FIELDS(goal, has_begun, refusal)

    Reported reported = Reported::nothing;
  };
  struct Saved {
    std::deque<Pursuit> pursuits;
    std::vector<RepairCoordinator> coordinators;
    TIDEGATE_FIELDS(pursuits, coordinators)
  };

  void announce(const RepairGoal& goal);
  void take_goal(RepairGoal goal);
  void pursue(Pursuit& pursuit);
  /// Returns false if it has to wait.
  bool take_step(Pursuit& pursuit);

  const RepairHost& host_;
  Repairs& repairs_;
  Saved state_;
  bool has_stepped_ = false;
  bool is_unsaved_ = false;
  bool has_sent_ = false;
};

}  // namespace tidegate
