#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/checkpoint/participant.hpp"
#include "runtime/monitor/alert_evaluator.hpp"
#include "runtime/monitor/checkpoint_deferral.hpp"
#include "runtime/monitor/monitored_node.hpp"
#include "runtime/monitor/progress_tracker.hpp"
#include "runtime/monitor/promise_alerts.hpp"

namespace tidegate {

class AdminDispatcher;

/// Runs a node's monitoring: samples progress at an interval, writes the alerts that open and close, and
/// gives admin requests their turn. The node owns it, and only the driving thread calls it. With neither
/// alerts nor an inspector, a step costs next to nothing.
class Monitor final : public CheckpointParticipant {
 public:
  /// `saved` may be null. `alert_lines` are the alerts that an earlier run wrote after that checkpoint.
  Monitor(MonitoredNode node, const SavedState* saved, const std::vector<std::string>& alert_lines);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor() override;

  void step();
  /// When `step` is due next, unless the driving thread is woken before.
  ArrivalTime next_step() const;
  /// Checks the alerts a last time and answers all open requests. Call it when the node stops, with its
  /// actors drained.
  void finish();

  /// Whether an output is stuck. A checkpoint would block the driving thread on that output, and alerts and
  /// admin requests with it. The call blocks for up to 250 ms to find out.
  bool should_defer_checkpoint();
  /// Call once the topology has new rules.
  void take_new_rules();

  /// Whether an alert has changed since the last `save`.
  bool is_unsaved() const override { return alerts_.log().is_unsaved(); }
  /// Adds the alerts if they have changed. The first call of a run also adds the plan, for `inspect_state`.
  void save(Snapshot& snapshot) override;

 private:
  void check_alerts();
  void write_alerts();

  MonitoredNode node_;
  Duration interval_;
  ArrivalTime started_;
  ArrivalTime next_sample_;
  ProgressTracker progress_;
  AlertEvaluator alerts_;
  PromiseAlerts promise_alerts_{node_.topology, node_.feeder, alerts_.log()};
  CheckpointDeferral deferral_;
  std::unique_ptr<AdminDispatcher> admin_;  ///< Null without an inspector, and after `finish`.
  bool has_saved_ = false;
};

}  // namespace tidegate
