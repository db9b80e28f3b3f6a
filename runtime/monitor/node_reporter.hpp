#pragma once

#include "messages/admin_request.hpp"
#include "messages/admin_response.hpp"
#include "runtime/monitor/alert_evaluator.hpp"
#include "runtime/monitor/monitored_node.hpp"
#include "runtime/monitor/progress_tracker.hpp"

namespace tidegate {

/// Fills in the parts of an admin response that the driving thread knows without asking an actor: health,
/// progress, alerts, checkpoints and recent output. Only that thread calls it.
class NodeReporter {
 public:
  /// The references must outlive it. `started` is when this run began.
  NodeReporter(const MonitoredNode& node, ProgressTracker& progress, const AlertEvaluator& alerts,
               ArrivalTime started)
      : node_(node), progress_(progress), alerts_(alerts), started_(started) {}

  /// `response` holds the actors' replies, if any were asked. For `watermarks` and `tap` it may throw an
  /// UnknownNameError or a UsageError.
  void complete(const AdminRequest& request, AdminResponse& response);

 private:
  Health health() const;
  void add_memory(AdminResponse& response) const;
  void add_checkpoints(AdminResponse& response) const;
  /// `name` is a feature or a source, or empty for all.
  void add_watermarks(const std::string& name, AdminResponse& response) const;
  TapPage tap(const AdminRequest& request) const;

  const MonitoredNode& node_;
  ProgressTracker& progress_;
  const AlertEvaluator& alerts_;
  ArrivalTime started_;
};

}  // namespace tidegate
