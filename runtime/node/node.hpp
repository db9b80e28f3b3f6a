#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "connectors/redis/stores.hpp"
#include "runtime/feed/environment.hpp"
#include "runtime/node/node_options.hpp"
#include "storage/checkpoint/manifest.hpp"

namespace tidegate {

struct AdminRequest;
struct AdminResponse;
class SavedState;
class Finalizer;
class Landing;
struct NodeParts;
class Repairs;

/// Tells a virtual clock where to start, given where it stood (minus infinity the first time).
using StartClock = std::function<void(ArrivalTime saved)>;

/// Drives one running pipeline: it gives each of its parts a turn, in the order that the promise needs.
/// One thread uses it, and decides when to step, to wait and to checkpoint. After a Failure it may only be
/// destroyed, which leaves the state as a crash would.
class Node {
 public:
  /// Recovers from the state, if there is one. Nothing is written if the pipeline, an input or an output is
  /// refused.
  Node(Plan plan, NodeOptions options, Environment environment, const StartClock& start_clock = nullptr);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  /// Reads what can be read and fires the deadlines that are due. Without threads, it also runs the actors
  /// until nothing is left to do at this instant.
  void step();
  /// When `step` is due even if nothing arrives.
  ArrivalTime next_step() const;
  /// Tells it how long its thread has slept. That is no pause, since input would have woken the thread.
  void note_sleep(Duration length) { slept_ += length; }
  /// Adds the partitions that have appeared.
  void discover(std::size_t source);
  /// Goes on with the rules and derived values of this plan, for the held triggers too. Throws a UsageError,
  /// having changed nothing, if it differs in more.
  void take_rules(const Plan& changed);
  /// Takes a request that needs the whole node: `erase`, `repair`, `finalize` or `manifest`.
  AdminResponse handle(const AdminRequest& request);
  /// The last checkpoint. Null if it keeps no state.
  const SavedState* saved_state() const;
  /// Ends every source now, as the end of recorded traffic does.
  void end_sources();
  /// Whether every source has ended, every trigger is decided, and no sink has work left.
  bool has_ended() const;

  /// Starts a checkpoint, unless there is nothing to commit to, nothing has changed, or one is still being
  /// committed. Returns false if changes are left for a later one.
  bool checkpoint();
  /// Returns once a checkpoint is committed.
  void checkpoint_now();
  bool takes_checkpoints() const;
  /// Whether it has read, decided or changed anything since the last checkpoint began.
  bool has_changes() const;
  /// Whether records wait for a checkpoint before their readers see them.
  bool awaits_commit() const;
  /// How much input it has read since the last checkpoint began.
  std::uint64_t unsaved_bytes() const;
  /// Lets the actors finish what they have, and saves it.
  Counters stop();
  /// Waits a moment if a sink has no room, and returns whether that was so. An unpaced feeder, which knows no
  /// backpressure, is held back this way.
  bool wait_for_sinks();
  /// After `stop`: how many lines a stalled pipe has not taken. A state keeps them for the next start.
  std::size_t unwritten_lines() const;
  /// By source, for a backfill. With state, its earlier runs count too.
  std::map<std::string, Manifest::Lateness> lateness() const;

  const Topology& topology() const;
  const Feeder& feeder() const;
  /// A cluster's task uses this and `gate` to pass on what the other tasks send.
  Feeder& feeder();
  Gate& gate();
  const Finalizer& finalizer() const;
  Landing& landing() const;
  const Stores& stores() const;
  Repairs& repairs() const;
  const std::vector<std::unique_ptr<SourceReader>>& sources() const;

 private:
  bool has_too_much_unsaved() const;
  bool runs_actors() const;
  void deliver_store_answers();
  bool poll_sinks();
  void read_input();
  void fire_deadlines();
  void poll_stores();
  void start_checkpoint();

  std::unique_ptr<NodeParts> parts_;
  std::chrono::steady_clock::time_point stepped_at_ = std::chrono::steady_clock::now();
  ArrivalTime read_at_;
  Duration slept_{0};  ///< How long the thread has slept since `read_at_`.
  bool is_first_step_ = true;
};

}  // namespace tidegate
