#include "runtime/node/node_startup.hpp"

#include <filesystem>

#include "actors/inspect/recent_output.hpp"
#include "base/display_text.hpp"
#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/memory_budget.hpp"
#include "base/random_id.hpp"
#include "connectors/kafka/kafka_committer.hpp"
#include "connectors/kafka/settings.hpp"
#include "messages/admin_response.hpp"
#include "runtime/checkpoint/recovery.hpp"
#include "runtime/flat/flat_sink.hpp"
#include "runtime/node/erasure.hpp"
#include "runtime/node/lost_starts.hpp"
#include "runtime/node/node_parts.hpp"
#include "runtime/node/node_requests.hpp"
#include "runtime/node/source_startup.hpp"
#include "runtime/node/start_check.hpp"
#include "runtime/repair/saved_repairs.hpp"
#include "runtime/upgrade/upgrade.hpp"

namespace tidegate {
namespace {

/// Without `--write-live`, nothing goes to a topic or a store.
void detach_live_outputs(Plan& plan) {
  kafka::redirect_topic_outputs(plan);
  detach_written_catalogs(plan);
  for (FeaturePlan& feature : plan.features) {
    if (feature.publish) feature.publish->store.reset();
  }
}

void fit_chunks(std::uint64_t passing_bytes, FeederOptions& feeder) {
  // A chunk's columns, answers and decisions take about eight times its bytes, and they get a third.
  const std::uint64_t input_bytes = passing_bytes / 24;
  constexpr std::uint64_t least_bytes = std::uint64_t{32} << 10U;
  feeder.chunk_bytes =
      std::min(feeder.chunk_bytes, std::max(least_bytes, input_bytes / feeder.chunks_in_flight));
}

/// Fills in a node's parts, and holds what passes between the steps of a start.
class NodeStartup {
 public:
  explicit NodeStartup(NodeParts& node)
      : node_(node), options_(node.options), environment_(node.environment) {}

  void run(Plan plan, const StartClock& start_clock) {
    options_.gate.durable = !options_.state.empty();
    if (!options_.write_live) detach_live_outputs(plan);
    if (options_.gate.memory) fit_chunks(options_.gate.memory->passing_bytes(), options_.feeder);
    open_store_and_committer(plan);
    read_checkpoint(std::move(plan));
    if (recovery_) {
      // Readers resume by what the outputs hold.
      open_file_outputs();
      recovery_->forget_redefined(gate_start_);
      open_sources();
    } else {
      if (!options_.follow && !options_.overwrite) node_.stores->refuse_evicted();
      // A first run may empty the outputs, so the inputs are tried before them.
      open_sources();
      open_file_outputs();
    }
    set_clock(start_clock);
    start_gate();
    start_repairs();
    node_.feeder->deliver_progress();
    start_monitor();
    start_checkpoints();
    // Outputs name partitions by number, so the numbers are saved before anything is read.
    if (node_.store) node_.checkpoints->checkpoint_now(first_writes());
  }

 private:
  const Manifest* saved() const { return recovery_ ? &recovery_->manifest() : nullptr; }
  const Topology& topology() const { return *node_.topology; }

  /// What the first checkpoint changes before the actors' parts: an upgrade, and what a redeployment drops.
  Snapshot first_writes() {
    Snapshot removals = recovery_ ? recovery_->removals() : Snapshot{};
    Snapshot writes = node_.store->take_staged();
    std::ranges::move(removals, std::back_inserter(writes));
    writes.push_back(write_row_sets(topology().describe_row_sets()));
    return writes;
  }

  /// A start that is refused makes no state directory, and fences nobody.
  void open_store(const Plan& plan) {
    const auto open = [&] {
      using Access = SnapshotStore::Access;
      // A task's state is only a copy, which its node has checked.
      const bool is_trusted = environment_.simulated || options_.gate.task;
      node_.store =
          std::make_unique<SnapshotStore>(options_.state, is_trusted ? Access::simulate : Access::write);
    };
    if (options_.gate.task) return open();
    if (options_.gate.durable && SnapshotStore::exists(options_.state)) {
      open();
      stage_upgrade(*node_.store);
    }
    const SnapshotStore* store = node_.store.get();
    check_start(plan, options_, environment_.disk, store);
    if (auto manifest = store != nullptr ? Manifest::read(*store) : std::nullopt) {
      if (!environment_.simulated) options_.lost_starts = mark_lost_starts(plan, *manifest);
      const std::string refusal =
          plan_redeployment(plan, options_, *store, *manifest, environment_.can_rewind).refusal();
      if (!refusal.empty() && !options_.allow_state_loss) throw Failure(options_.state + ": " + refusal);
    }
    if (options_.gate.durable && store == nullptr) open();
  }

  /// The committer comes before the state is read, since it settles a transaction that a crash left in doubt.
  void open_store_and_committer(const Plan& plan) {
    std::error_code ignored;
    const bool makes_directory = options_.gate.durable && !std::filesystem::exists(options_.state, ignored);
    open_store(plan);
    try {
      const kafka::OutputOptions outputs{node_.store.get(), options_.allow_state_loss,
                                         environment_.stop_requested, environment_.wake};
      node_.committer = environment_.open_committer
                            ? environment_.open_committer(*node_.store)
                            : std::make_unique<kafka::KafkaCommitter>(plan, outputs, options_.write_live);
    } catch (const Failure&) {
      // The topics may refuse a new state too, and a mistyped name must not come to look like a real one.
      if (makes_directory) std::filesystem::remove_all(options_.state, ignored);
      throw;
    }
  }

  void read_checkpoint(Plan plan) {
    // The committer may have changed the state.
    if (node_.store && !node_.store->has_staged()) stage_upgrade(*node_.store);
    std::optional<Manifest> last = node_.store ? Manifest::read(*node_.store) : std::nullopt;
    if (last) {
      options_.gate.shards = last->shards;
      for (auto& [name, source] : last->sources)
        source.has_lost_start = std::ranges::count(options_.lost_starts, name) > 0;
      options_.gate.erasures = read_erasures(*node_.store);
      options_.gate.saved_row_sets =
          plan_redeployment(plan, options_, *node_.store, *last, environment_.can_rewind).kept_row_sets();
    }
    node_.topology = std::make_unique<Topology>(std::move(plan), options_.gate);
    describe_start(last ? &*last : nullptr);
    node_.stores = std::make_unique<Stores>(topology(), environment_.clock, environment_.wake);
    gate_start_.partitions.resize(topology().plan.sources.size());
    gate_start_.published.resize(topology().plan.features.size());
    if (!last) return;
    recovery_.emplace(topology(), *node_.store, std::move(*last),
                      options_.allow_state_loss || options_.accepts_redeployment, environment_.can_rewind,
                      saved_repairs(*node_.store, topology().plan));
    gate_start_.saved = &*recovery_;
    recovery_->read_positions(gate_start_);
  }

  void describe_start(const Manifest* last) {
    manifest_ = Manifest::describe(topology().plan, topology().options);
    if (last != nullptr) {
      manifest_.number = last->number;
      manifest_.lateness = last->lateness;
    }
    // A task has no files, and only ever runs live.
    if (!node_.store || options_.gate.task) return;
    manifest_.id = last != nullptr          ? last->id
                   : environment_.simulated ? "simulated"
                                            : fmt::format("{:016x}", random_id());
    manifest_.has_run_live = options_.follow || (last != nullptr && last->has_run_live);
    manifest_.has_written_live = kafka::writes_topics(topology().plan) || writes_catalog(topology().plan) ||
                                 manifest_.writes_stores() ||
                                 (last != nullptr && has_written_live(*last, *node_.store));
    for (const auto& [name, path] : destinations_of(topology().plan)) {
      if (!path.empty()) manifest_.destinations[name] = path;
    }
  }

  void open_file_outputs() {
    const SnapshotStore* store = node_.store.get();
    const FinalizerStart folders = finalizer_start(options_, saved(), store);
    node_.finalizer = std::make_unique<Finalizer>(topology(), environment_, folders, gate_start_);
    node_.landing =
        std::make_unique<Landing>(topology(), environment_, *node_.finalizer, folders, gate_start_);
    OutputStart start{topology().plan,
                      environment_.disk,
                      saved(),
                      output_writer(options_, manifest_.id),
                      options_.allow_state_loss,
                      options_.overwrite,
                      options_.gate.backfill};
    node_.flat_files = std::make_unique<FlatSink>(start, recovery_ ? store : nullptr, gate_start_);
    OutputFiles files = options_.gate.task ? OutputFiles(destinations_of(topology().plan).size())
                                           : open_outputs(start, gate_start_, store);
    node_.files = std::make_unique<FileSink>(std::move(start), std::move(files), environment_, store);
  }

  void open_sources() {
    for (std::size_t source = 0; source < topology().plan.sources.size(); ++source) {
      StartedSource started = start_source(topology(), source, options_, environment_,
                                           recovery_ ? &*recovery_ : nullptr, gate_start_);
      node_.sources.push_back(std::move(started.reader));
      readers_.push_back(std::move(started.partitions));
    }
  }

  void set_clock(const StartClock& start_clock) {
    const bool resumes = recovery_ && saved()->recorded && manifest_.recorded;
    if (start_clock) start_clock(resumes ? saved()->clock : ArrivalTime::min());
    manifest_.clock_start = resumes ? saved()->clock_start : environment_.clock.now();
  }

  std::vector<RecordWriter*> start_sinks() {
    // What the landing sends to other tasks must be there when the committer is cut.
    node_.sinks = {node_.landing.get(),   node_.files.get(),     node_.flat_files.get(),
                   node_.committer.get(), node_.finalizer.get(), node_.stores.get()};
    auto unwritten = node_.files->start(std::exchange(gate_start_.unsaved_corrections, {}).view());
    std::vector<RecordWriter*> writers;
    for (const Destination& to : destinations_of(topology().plan)) {
      RecordWriter* writer = nullptr;
      for (const Sink* sink : node_.sinks) {
        if (writer == nullptr) writer = sink->writer(writers.size());
      }
      // The path of a pipe may since have become a finalized folder.
      auto* folder = dynamic_cast<LineWriter*>(writer);
      if (const auto lines = unwritten.extract(to.path); lines && folder != nullptr)
        folder->write(lines.mapped());
      writers.push_back(writer);
    }
    for (std::size_t table = 0; table < topology().plan.finalize.size(); ++table)
      writers.push_back(node_.landing->writer(writers.size()));
    return writers;
  }

  /// What the feeder needs of each partition's state, which the gate is about to take.
  std::vector<std::vector<PartitionStart>> partition_starts() const {
    std::vector<std::vector<PartitionStart>> starts;
    for (const auto& source : gate_start_.partitions) {
      auto& partitions = starts.emplace_back();
      for (const PartitionState& state : source) {
        const ArrivalTime last_arrival = manifest_.recorded ? state.last_arrival : ArrivalTime::min();
        partitions.push_back({state.position, state.greatest, std::max(manifest_.clock_start, last_arrival),
                              state.reached(), state.start});
      }
    }
    return starts;
  }

  void start_gate() {
    if (recovery_) recovery_->read_held_triggers(gate_start_);
    std::vector<RecordWriter*> writers = start_sinks();
    const auto starts = partition_starts();
    node_.stores->start(gate_start_.saved, environment_.stop_requested);
    gate_start_.observe_decisions = options_.observe_decisions;
    gate_start_.stores = node_.stores.get();
    gate_start_.transport = environment_.transport;
    alert_lines_ = std::exchange(gate_start_.unsaved_alerts, {});
    node_.shared_status = std::make_unique<SharedStatus>(
        topology().options.shards, environment_.wake,
        options_.inspector != nullptr ? std::make_shared<RecentOutput>() : nullptr);
    SharedStatus& shared_status = *node_.shared_status;
    if (options_.gate.memory) shared_status.limit_unwritten(options_.gate.memory->passing_bytes() / 12);
    node_.gate = std::make_unique<Gate>(topology(), environment_.clock, shared_status, std::move(writers),
                                        options_.scheduling, std::move(gate_start_));
    node_.feeder =
        std::make_unique<Feeder>(topology(), environment_.clock, *node_.gate, shared_status, options_.feeder);
    if (recovery_) resume_date();
    start_promise_journal();
    const auto is_isolated = [&node = node_](std::size_t source) { return node.repairs->isolates(source); };
    const auto fail = [&shared_status](std::string fault) { shared_status.fail(std::move(fault)); };
    node_.finalizer->start(*node_.feeder, is_isolated, fail);
    node_.landing->start(*node_.feeder, *node_.gate, is_isolated, fail);
    for (std::size_t source = 0; source < starts.size(); ++source) {
      for (std::size_t number = 0; number < readers_[source].size(); ++number)
        node_.feeder->add_partition(source, std::move(readers_[source][number]), starts[source][number]);
    }
    node_.feeder->collect();
  }

  /// Nothing rests on a task's watermarks before they are committed, and recorded traffic gives them again.
  void start_promise_journal() {
    const auto has_max_delay = [](const SourcePlan& source) { return source.max_delay.has_value(); };
    if (!node_.store || options_.gate.task || options_.gate.recorded ||
        std::ranges::none_of(topology().plan.sources, has_max_delay))
      return;
    node_.promises = std::make_unique<PromiseJournal>(options_.state);
    node_.feeder->on_promise = [&node = node_](const InputPartition& partition, const Promise& promise) {
      node.promises->add(node.topology->plan.sources[partition.source].name, partition.number, promise);
    };
  }

  void resume_date() {
    // The flag is also the way back from a clock that was once far ahead.
    if (environment_.simulated || manifest_.recorded || options_.allow_state_loss) return;
    node_.feeder->advance_date(date_reached(*saved()));
    const Duration lead = node_.feeder->date() - environment_.clock.date();
    if (lead < std::chrono::minutes{1}) return;
    log_warning(
        "this machine's clock is {} behind the date that the state has reached, which `max_ahead` goes on "
        "from; if the clock is right, start once with {}",
        display_duration(lead), state_loss_flag);
  }

  void start_repairs() {
    const auto drain = [&node = node_] {
      node.feeder->drain();
      // That has taken receipts which would have woken the driving thread.
      node.environment.wake();
    };
    const auto start_checkpoint = [&node = node_]() -> std::shared_future<void> {
      if (node.checkpoints->is_needed() && !node.environment.simulated)
        return node.checkpoints->checkpoint_in_background();
      if (node.checkpoints->is_needed()) node.checkpoints->checkpoint_now();
      return {};
    };
    RepairHost host{topology(),
                    environment_,
                    *node_.gate,
                    *node_.feeder,
                    *node_.stores,
                    *node_.landing,
                    options_.follow && !options_.gate.backfill,
                    options_.scheduling.threads > 0 || (options_.gate.task && !environment_.simulated),
                    drain,
                    start_checkpoint};
    node_.repairs =
        std::make_unique<Repairs>(std::move(host), options_.repair_desk, recovery_ ? &*recovery_ : nullptr);
  }

  void start_monitor() {
    if (options_.inspector != nullptr) node_.feeder->keep_history();
    node_.monitor = std::make_unique<Monitor>(MonitoredNode{.topology = topology(),
                                                            .clock = environment_.clock,
                                                            .gate = *node_.gate,
                                                            .shared_status = *node_.shared_status,
                                                            .feeder = *node_.feeder,
                                                            .inspector = options_.inspector,
                                                            .wake = environment_.wake,
                                                            .state = options_.state,
                                                            .runs_actors = options_.scheduling.threads == 0,
                                                            .finalizer = node_.finalizer.get(),
                                                            .stores = node_.stores.get(),
                                                            .pipes = &node_.files->pipes(),
                                                            .handle_for_node =
                                                                [&node = node_](const AdminRequest& request) {
                                                                  return handle_for_node(node, request);
                                                                }},
                                              node_.store.get(), alert_lines_);
  }

  void start_checkpoints() {
    std::vector<CheckpointParticipant*> participants{node_.repairs.get(), node_.monitor.get()};
    if (node_.promises) participants.push_back(node_.promises.get());
    node_.manifest =
        std::make_unique<ManifestWriter>(topology(), environment_, *node_.files, std::move(manifest_));
    node_.checkpoints = std::make_unique<CheckpointCoordinator>(
        CheckpointCoordinator::Parts{.gate = *node_.gate,
                                     .shared_status = *node_.shared_status,
                                     .feeder = *node_.feeder,
                                     .manifest = *node_.manifest,
                                     .committer = *node_.committer,
                                     .sinks = node_.sinks,
                                     .participants = std::move(participants),
                                     .keeps_state = node_.store != nullptr,
                                     .compacts_at_stop = options_.compact_at_stop,
                                     .store = options_.gate.task ? nullptr : node_.store.get()});
  }

  NodeParts& node_;
  NodeOptions& options_;
  const Environment& environment_;
  Manifest manifest_;
  std::optional<Recovery> recovery_;  ///< Set if there is a checkpoint to go on from.
  GateStart gate_start_;
  std::vector<std::vector<std::unique_ptr<PartitionReader>>> readers_;  ///< By source and partition.
  std::vector<std::string> alert_lines_;  ///< Those that were written after the checkpoint.
};

}  // namespace

std::unique_ptr<NodeParts> start_node(Plan plan, NodeOptions options, Environment environment,
                                      const StartClock& start_clock) {
  auto node = std::make_unique<NodeParts>(NodeParts{std::move(options), std::move(environment)});
  NodeStartup(*node).run(std::move(plan), start_clock);
  return node;
}

}  // namespace tidegate
