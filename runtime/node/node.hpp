#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/output/committer.hpp"
#include "connectors/redis/stores.hpp"
#include "plan/destinations.hpp"
#include "runtime/checkpoint/checkpointer.hpp"
#include "runtime/feed/environment.hpp"
#include "runtime/feed/feeder.hpp"
#include "storage/checkpoint/manifest.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate {

class CommittedLines;
class Finalizer;
class LiveInspector;
class Monitor;
struct OutputStart;
class PipeOutputs;
class RepairRequestQueue;
class Repairs;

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
  LiveInspector* inspector = nullptr;         ///< Set if someone listens. It must outlive the node.
  RepairRequestQueue* repair_desk = nullptr;  ///< Must outlive the node.
  /// As the pipeline's file has them, if the command line may have changed that.
  std::vector<Destination> named_outputs;
};

/// One running pipeline: its readers, actors, outputs and state. One thread drives it, and decides when to
/// step, to wait and to checkpoint. After a Failure it may only be destroyed, which is then as a crash.
class Node {
 public:
  /// Tells a virtual clock where to start, given where it stood (minus infinity the first time).
  using StartClock = std::function<void(ArrivalTime saved)>;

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
  /// Adds the partitions that have appeared.
  void discover(std::size_t source);
  /// Ends every source now, as the end of recorded traffic does.
  void end_sources();
  /// Whether every source has ended, every trigger is decided, and no table's snapshots are followed.
  bool has_ended() const;

  /// Starts a checkpoint, unless there is nothing to commit to, nothing has changed, or one is still under
  /// way. Returns false if changes are left for a later one.
  bool checkpoint();
  bool takes_checkpoints() const { return checkpointer_ != nullptr; }
  /// Lets the actors finish what they have, and saves it.
  Counters stop();
  /// Waits a moment if a pipe's queue is full, and returns whether it was. It is for an unpaced feeder.
  bool wait_for_pipes();
  /// After `stop`: how many lines a stalled pipe has not taken. A state keeps them for the next start.
  std::size_t unwritten_lines() const;
  /// By source, for a backfill. With state, its earlier runs count too.
  std::map<std::string, Manifest::Lateness> lateness() const;

  const Topology& topology() const { return *topology_; }
  const Feeder& feeder() const { return *feeder_; }
  /// With the next, for a cluster's task to pass on what the others send.
  Feeder& feeder() { return *feeder_; }
  Gate& gate() { return *gate_; }
  const Finalizer& finalizer() const { return *finalizer_; }
  const Stores& stores() const { return *stores_; }
  Repairs& repairs() const { return *repairs_; }
  const std::vector<std::unique_ptr<SourceReader>>& sources() const { return sources_; }

 private:
  struct Startup;

  void open_store(const Plan& plan);
  void open_state(Plan plan, Startup& startup);
  void describe_start(const Manifest* saved);
  OutputStart output_start(const Manifest* saved) const;
  void open_sources(Startup& startup);
  std::vector<LineWriter*> open_writers(Startup& startup);
  void resume_date(const Manifest& saved);
  void start_gate(Startup& startup);
  void start_repairs(const Startup& startup);
  void drain();
  void check_limit();
  void watch_outputs();
  std::vector<std::string> cursors() const;
  Checkpointer::Checkpoint take_checkpoint(Snapshot first);
  void start_checkpoint();
  void checkpoint_now(Snapshot first = {});

  NodeOptions options_;
  Environment environment_;
  std::unique_ptr<SnapshotStore> store_;
  std::unique_ptr<Committer> committer_;
  std::unique_ptr<const Topology> topology_;
  Manifest manifest_;
  std::map<std::string, Manifest::Lateness> earlier_lateness_;
  std::vector<std::unique_ptr<OutputFile>> outputs_;
  std::unique_ptr<PipeOutputs> pipes_;
  std::unique_ptr<CommittedLines> corrections_;  ///< With state, in front of their file.
  std::vector<std::unique_ptr<SourceReader>> sources_;
  std::unique_ptr<Stores> stores_;
  std::unique_ptr<SharedStatus> shared_status_;
  std::unique_ptr<Finalizer> finalizer_;
  std::unique_ptr<Gate> gate_;
  std::unique_ptr<Feeder> feeder_;
  std::unique_ptr<Monitor> monitor_;
  std::unique_ptr<Checkpointer> checkpointer_;
  std::unique_ptr<Repairs> repairs_;
  std::chrono::steady_clock::time_point stepped_at_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point next_file_check_;
  bool has_unasked_ = true;
  std::pair<std::uint64_t, std::uint64_t> saved_activity_;  ///< Chunks and decisions at the last checkpoint.
};

}  // namespace tidegate
