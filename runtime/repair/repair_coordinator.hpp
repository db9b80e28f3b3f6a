#pragma once

#include <map>

#include "runtime/repair/repair_goal.hpp"

namespace tidegate {

/// Leads the tasks of a cluster through the repair of one slice, and judges their reports as a whole. It does
/// no I/O. After a restart, an open goal must be sent again, since the reports are not saved.
class RepairCoordinator {
 public:
  const RepairGoal& goal() const { return goal_; }
  bool has_open_goal() const { return is_open_; }
  const RepairReport& report() const { return report_; }
  /// Whether `report` has yet to show the outcome of a step other than `start`.
  bool is_pending() const { return is_open_ && !report_.is_busy(); }

  /// Sets the goal of a step that changes something. Throws RepairRefused.
  void ask(const RepairRequest& request);
  /// Returns whether there is a new goal.
  bool receive(TaskRepairReport part, std::size_t tasks);

  TIDEGATE_FIELDS(goal_, is_open_, report_, swap_allowance_, outcome_)

 private:
  bool aim(RepairGoal::Kind kind);
  bool abandon(RepairState outcome, std::string failure = {});
  bool judge();
  bool finish_step();

  RepairGoal goal_;
  bool is_open_ = false;
  RepairReport report_;
  std::optional<RepairAllowance> swap_allowance_;  ///< Set while the checks are those of a swap.
  RepairState outcome_ = RepairState::none;        ///< What the report will say once the goal is reached.
  std::map<std::uint64_t, TaskRepairReport> parts_;
};

}  // namespace tidegate
