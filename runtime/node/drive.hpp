#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "formats/decision_encoder.hpp"
#include "messages/delivery.hpp"
#include "messages/router_status.hpp"
#include "plan/destinations.hpp"
#include "plan/topology.hpp"
#include "runtime/node/memory_limit.hpp"

// The two ways to drive a node on real inputs. Both throw a Failure if the run fails.
namespace tidegate {

class Disk;
class LiveInspector;
class Node;
struct PastRun;
class RepairRequestQueue;

struct RunOptions {
  std::string state;  ///< Empty to keep nothing.
  bool allow_state_loss = false;
  bool overwrite = false;  ///< Output that the state does not account for may be replaced.
  bool skip_gaps = false;
  bool write_live = false;  ///< Outputs go to their topics, and offsets to the group.
  Duration checkpoint_every = std::chrono::seconds{1};
  /// A live node commits its records for topics as soon as that is cheap. An interval that is given holds.
  bool commits_early = true;
  std::size_t threads = 0;  ///< 0: one for each core.
  MemoryRequest memory;     ///< Its folder and threads follow from `state` and `threads`.
  bool strict = false;
  /// A replay is a backfill even with `arrival`, and its last checkpoint holds only live history.
  bool measures = false;
  EventTime from = EventTime::min();
  EventTime to = EventTime::max();

  // These three are for tests.
  bool always_hold = false;
  std::size_t chunk_bytes = 0;
  std::size_t chunks_in_flight = 0;

  RepairRequestQueue* repair_desk = nullptr;
  Disk* disk = nullptr;                ///< Takes the outputs instead of the real disk.
  LiveInspector* inspector = nullptr;  ///< Set if the admin port is open. It must outlive the run.
  /// Called on the routers' threads.
  DecisionObserver observe_decisions;
  /// Called several times a second.
  std::function<void(const Node&)> on_progress;
  /// The process is about to exit, so the node's memory need not be freed piece by piece.
  bool abandon_node = false;
  /// The outputs that the pipeline's file names. Set if the command line may have redirected them.
  std::vector<Destination> named_outputs;
  std::shared_ptr<const PastRun> as_run;  ///< It makes a replay a backfill.
  /// For SIGHUP: reads the pipeline again, and throws a UsageError if it is invalid.
  std::function<Plan()> read_again;
  /// Called once the node has taken that plan's rules.
  std::function<void(const Plan&)> on_new_rules;
};

struct RunResult {
  Counters counters;
  std::vector<RecordCounts> sources;
  std::vector<bool> unusable;  ///< For each source: it had rejects, and never a usable record.
  std::size_t held = 0;
  bool interrupted = false;
  bool read_stores = false;
  std::size_t unwritten_lines = 0;  ///< Lines for a stalled pipe, which the stop did not wait for.
  /// Says which source of a backfill was mostly late, and what would fit it; empty if none was.
  std::string lateness;
};

/// A backfill or, if the sources have `arrival`, recorded traffic on a virtual clock.
RunResult replay(Plan plan, const RunOptions& options);
/// Live, until SIGINT or SIGTERM, or until every source has ended.
RunResult run(Plan plan, const RunOptions& options);

bool is_recorded(const Plan& plan);
/// Throws a Failure if a source had rejects and no usable record.
void fail_if_unusable(const Plan& plan, const RunResult& result);

}  // namespace tidegate
