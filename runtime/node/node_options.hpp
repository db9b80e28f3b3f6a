#pragma once

#include <memory>
#include <string>
#include <vector>

#include "plan/destinations.hpp"
#include "runtime/feed/feeder.hpp"

namespace tidegate {

class LiveInspector;
struct PastRun;
class RepairRequestQueue;

struct NodeOptions {
  GateOptions gate;  ///< `durable` follows from `state`, and a saved state keeps its `shards`.
  Scheduling scheduling;
  FeederOptions feeder;
  bool follow = false;
  std::string state;  ///< The directory; empty to keep nothing.
  bool allow_state_loss = false;
  bool overwrite = false;
  bool skip_gaps = false;
  bool write_live = false;  ///< Without it nothing goes to a topic or a store.
  bool compact_at_stop = false;
  LiveInspector* inspector = nullptr;         ///< Set if the admin port is open. It must outlive the node.
  RepairRequestQueue* repair_desk = nullptr;  ///< Must outlive the node.
  /// The outputs that the pipeline's file names. Set if the command line may have redirected them.
  std::vector<Destination> named_outputs;
  DecisionObserver observe_decisions;
  std::shared_ptr<const PastRun> as_run;
  /// As `mark_lost_starts` gives them. A task is told, so that all keep the same rows.
  std::vector<std::string> lost_starts;
  bool accepts_redeployment = false;  ///< `cluster apply` has already judged what a change would lose.
};

}  // namespace tidegate
