#pragma once

#include <memory>
#include <optional>

#include "cli/run_flags.hpp"
#include "runtime/monitor/live_inspector.hpp"
#include "runtime/monitor/trials.hpp"
#include "runtime/repair/request_queue.hpp"

namespace tidegate::cli {

/// Serves --listen, if it was given. Make it before the node, so that `/ready` answers during recovery.
class AdminEndpoint {
 public:
  /// Points `flags.options` at this object's queues, so it must outlive the run.
  AdminEndpoint(RunFlags& flags, const Plan& plan, bool is_live);

  void take_new_rules(const Plan& plan) { trials_.use(plan); }

 private:
  LiveInspector inspector_;
  RepairRequestQueue repair_desk_;
  Trials trials_;
  std::unique_ptr<http::Server> server_;
  std::optional<http::Routes> routes_;
};

}  // namespace tidegate::cli
