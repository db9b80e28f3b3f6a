#include <filesystem>
#include <random>

#include "actors/inspect/recent_output.hpp"
#include "base/display_text.hpp"
#include "base/failure.hpp"
#include "base/log.hpp"
#include "connectors/kafka/kafka_committer.hpp"
#include "connectors/kafka/settings.hpp"
#include "connectors/output/committed_lines.hpp"
#include "connectors/output/pipe_outputs.hpp"
#include "messages/remote_message.hpp"
#include "runtime/checkpoint/output_recovery.hpp"
#include "runtime/checkpoint/recovery.hpp"
#include "runtime/finalize/finalizer.hpp"
#include "runtime/monitor/monitor.hpp"
#include "runtime/node/node.hpp"
#include "runtime/node/start_check.hpp"
#include "runtime/node/unsaved_partitions.hpp"
#include "runtime/node/uptime.hpp"
#include "runtime/repair/repairs.hpp"
#include "runtime/repair/saved_repairs.hpp"

namespace tidegate {

/// What passes between the steps of a start.
struct Node::Startup {
  std::optional<Recovery> recovery;
  GateStart gate;
  std::vector<std::vector<std::unique_ptr<PartitionReader>>> readers;
};

Node::Node(Plan plan, NodeOptions options, Environment environment, const StartClock& start_clock)
    : options_(std::move(options)), environment_(std::move(environment)) {
  Startup startup;
  open_state(std::move(plan), startup);
  const Manifest* saved = startup.recovery ? &startup.recovery->manifest() : nullptr;
  if (saved == nullptr && !options_.follow && !options_.overwrite) stores_->refuse_evicted();
  const auto open_files = [&] {
    const Finalizer::Start start{saved != nullptr ? store_.get() : nullptr,
                                 saved,
                                 options_.allow_state_loss,
                                 options_.follow,
                                 options_.write_live,
                                 options_.overwrite};
    finalizer_ = std::make_unique<Finalizer>(*topology_, environment_, start, startup.gate);
    if (options_.gate.task) return outputs_.resize(destinations_of(topology_->plan).size());
    outputs_ = open_outputs(output_start(saved), startup.gate, store_.get());
  };
  // Readers resume by what the outputs hold. A first run may empty them, so there the inputs are tried first.
  if (saved != nullptr) {
    open_files();
    startup.recovery->forget_redefined(startup.gate);
  }
  open_sources(startup);
  if (saved == nullptr) open_files();

  const bool resumes_clock = saved != nullptr && saved->recorded && manifest_.recorded;
  if (start_clock) start_clock(resumes_clock ? saved->clock : ArrivalTime::min());
  manifest_.clock_start = resumes_clock ? saved->clock_start : environment_.clock.now();
  start_gate(startup);

  // Outputs name partitions by number, so the numbers are saved before anything is read.
  if (store_) checkpoint_now(startup.recovery ? startup.recovery->removals() : Snapshot{});
}

/// A start that is refused makes no state directory, and fences nobody.
void Node::open_store(const Plan& plan) {
  const auto open = [&] {
    using Access = SnapshotStore::Access;
    // A task's state is only a copy, which its node has checked.
    const bool is_trusted = environment_.simulated || options_.gate.task;
    store_ = std::make_unique<SnapshotStore>(options_.state, is_trusted ? Access::simulate : Access::write);
  };
  if (options_.gate.task) return open();
  if (options_.gate.durable && SnapshotStore::exists(options_.state)) open();
  check_start(plan, options_, environment_.disk, store_.get());
  if (const auto saved = store_ && !options_.allow_state_loss ? Manifest::read(*store_) : std::nullopt) {
    const std::string refusal =
        plan_redeployment(plan, options_, *store_, *saved, environment_.can_rewind).refusal();
    if (!refusal.empty()) throw Failure(options_.state + ": " + refusal);
  }
  if (options_.gate.durable && !store_) open();
}

void Node::open_state(Plan plan, Startup& startup) {
  std::optional<Manifest> saved;
  options_.gate.durable = !options_.state.empty();
  if (!options_.write_live) {
    kafka::redirect_topic_outputs(plan);
    for (FeaturePlan& feature : plan.features) {
      if (feature.publish) feature.publish->store.reset();
    }
  }
  std::error_code ignored;
  const bool makes_directory = options_.gate.durable && !std::filesystem::exists(options_.state, ignored);
  open_store(plan);
  try {
    const kafka::OutputOptions outputs{store_.get(), options_.allow_state_loss, environment_.stop_requested};
    committer_ = environment_.open_committer
                     ? environment_.open_committer(*store_)
                     : std::make_unique<kafka::KafkaCommitter>(plan, outputs, options_.write_live);
  } catch (const Failure&) {
    // The topics may refuse a new state too, and a mistyped name must not come to look like a real one.
    if (makes_directory) std::filesystem::remove_all(options_.state, ignored);
    throw;
  }
  if (store_) saved = Manifest::read(*store_);
  if (saved) options_.gate.shards = saved->shards;
  topology_ = std::make_unique<const Topology>(std::move(plan), options_.gate);
  manifest_ = Manifest::describe(topology_->plan, topology_->options);
  describe_start(saved ? &*saved : nullptr);
  stores_ = std::make_unique<Stores>(*topology_, environment_.clock, environment_.wake);
  startup.gate.partitions.resize(topology_->plan.sources.size());
  startup.gate.published.resize(topology_->plan.features.size());
  if (!saved) return;
  manifest_.number = saved->number;
  startup.recovery.emplace(*topology_, *store_, std::move(*saved), options_.allow_state_loss,
                           environment_.can_rewind, saved_repairs(*store_, topology_->plan));
  startup.gate.saved = &*startup.recovery;
  startup.recovery->read_positions(startup.gate);
}

void Node::describe_start(const Manifest* saved) {
  if (saved != nullptr) earlier_lateness_ = saved->lateness;
  // A task has no files, and only ever runs live.
  if (!store_ || options_.gate.task) return;
  const auto new_id = [&] {
    std::random_device device;
    return environment_.simulated ? "simulated" : fmt::format("{:08x}{:08x}", device(), device());
  };
  manifest_.id = saved != nullptr ? saved->id : new_id();
  manifest_.has_run_live = options_.follow || (saved != nullptr && saved->has_run_live);
  manifest_.has_written_live = kafka::writes_topics(topology_->plan) || manifest_.writes_stores() ||
                               (saved != nullptr && has_written_live(*saved, *store_));
  for (const auto& [name, path] : destinations_of(topology_->plan)) {
    if (!path.empty()) manifest_.destinations[name] = path;
  }
}

OutputStart Node::output_start(const Manifest* saved) const {
  return {topology_->plan,           environment_.disk, saved, output_writer(options_, manifest_.id),
          options_.allow_state_loss, options_.overwrite};
}

void Node::open_sources(Startup& startup) {
  const Plan& plan = topology_->plan;
  for (std::size_t index = 0; index < plan.sources.size(); ++index) {
    const SourcePlan& source = plan.sources[index];
    ReadOptions reading{options_.follow && source.follow, options_.gate.durable, plan.limits.record_bytes};
    reading.kafka = plan.kafka;
    reading.skip_gaps = options_.skip_gaps;
    reading.owns = [this, index](std::size_t partition) {
      return topology_->runs_shard(task_of_partition(index, partition, topology_->options.shards));
    };
    if (startup.recovery) reading.resume = startup.recovery->resume(index, startup.gate);
    const std::vector<ResumePoint>& resumed = reading.resume;
    sources_.push_back(environment_.open_source(source, reading));
    auto& readers = startup.readers.emplace_back(sources_.back()->discover());

    std::vector<PartitionState>& states = startup.gate.partitions[index];
    std::map<std::size_t, UnsavedPartition> unsaved = std::move(startup.gate.unsaved_partitions[index]);
    if (!unsaved.empty() && source.kafka.empty()) {
      const auto again = open_source(source, reading);
      auto probes = again->discover();
      unsaved = match_unsaved_partitions(std::move(unsaved), states.size(),
                                         std::span(readers).subspan(states.size()), probes);
    }
    const bool is_known = !states.empty();
    SourceProgress saved(source);
    for (std::size_t number = 0; number < states.size(); ++number)
      saved.advance({number, {}, states[number].reached()});
    const Watermarks start = is_known ? saved.watermarks() : Watermarks{};
    while (states.size() < readers.size()) {
      if (is_known && readers[states.size()])
        log_info("{} is the new partition {} of `{}`", readers[states.size()]->name(), states.size(),
                 source.name);
      PartitionState& state = states.emplace_back(std::move(unsaved[states.size()].state));
      state.watermarks = state.start = start;
    }
    for (std::size_t number = 0; number < readers.size(); ++number) {
      if (!readers[number]) continue;
      const bool is_rewound = number < resumed.size() && resumed[number].rewind;
      const bool lacks_start = is_rewound && !environment_.can_rewind(resumed[number].cursor);
      const LogGap gap = readers[number]->gap();
      states[number].note_gap(gap == LogGap::none && lacks_start ? LogGap::start : gap);
    }
  }
}

std::vector<LineWriter*> Node::open_writers(Startup& startup) {
  pipes_ = std::make_unique<PipeOutputs>(environment_.wake);
  std::map<std::string, std::string> unwritten;
  if (store_) unwritten = PipeOutputs::read_unwritten(*store_);
  std::vector<LineWriter*> writers;
  for (const Destination& to : destinations_of(topology_->plan)) {
    const std::size_t output = writers.size();
    LineWriter* writer =
        outputs_[output] ? pipes_->add(to.path, *outputs_[output]) : finalizer_->writer(output);
    writers.push_back(writer != nullptr ? writer : committer_->writer(output));
    if (const auto lines = unwritten.extract(to.path); lines && writer != nullptr)
      writer->write(lines.mapped());
  }
  if (const auto& file = outputs_[output::corrections]; store_ && file && file->is_stored()) {
    corrections_ = std::make_unique<CommittedLines>(
        *file, *store_, std::exchange(startup.gate.unsaved_corrections, {}).view());
    writers[output::corrections] = corrections_.get();
  }
  return writers;
}

void Node::resume_date(const Manifest& saved) {
  // The flag is also the way back from a clock that was once far ahead.
  if (environment_.simulated || manifest_.recorded || options_.allow_state_loss) return;
  feeder_->advance_date(saved.date.finite() ? saved.date + time_since(saved.uptime) : saved.taken_at);
  const Duration lead = feeder_->date() - environment_.clock.date();
  if (lead < std::chrono::minutes{1}) return;
  log_warning(
      "this machine's clock is {} behind the date that the state has reached, which `max_ahead` goes on "
      "from; if "
      "the clock is right, start once with {}",
      display_duration(lead), state_loss_flag);
}

void Node::start_gate(Startup& startup) {
  if (startup.recovery) startup.recovery->read_held_triggers(startup.gate);
  std::vector<LineWriter*> writers = open_writers(startup);
  // The gate takes the states, and the feeder needs a little of each.
  std::vector<std::vector<PartitionStart>> partitions;
  for (const auto& source : startup.gate.partitions) {
    auto& known = partitions.emplace_back();
    for (const PartitionState& state : source) {
      const ArrivalTime last_arrival = manifest_.recorded ? state.last_arrival : ArrivalTime::min();
      known.push_back(
          {state.position, state.greatest, std::max(manifest_.clock_start, last_arrival), state.reached()});
    }
  }

  stores_->start(startup.gate.saved, environment_.stop_requested);
  startup.gate.stores = stores_.get();
  startup.gate.transport = environment_.transport;
  shared_status_ = std::make_unique<SharedStatus>(
      topology_->options.shards, environment_.wake,
      options_.inspector != nullptr ? std::make_shared<RecentOutput>() : nullptr);
  const std::vector<std::string> alert_lines = std::exchange(startup.gate.unsaved_alerts, {});
  gate_ = std::make_unique<Gate>(*topology_, environment_.clock, *shared_status_, std::move(writers),
                                 options_.scheduling, std::move(startup.gate));
  feeder_ =
      std::make_unique<Feeder>(*topology_, environment_.clock, *gate_, *shared_status_, options_.feeder);
  if (startup.recovery) resume_date(startup.recovery->manifest());
  feeder_->on_chunk = [this](const InputPartition& partition, const Chunk& chunk) {
    finalizer_->see(partition.source, partition.number, chunk);
  };
  finalizer_->start([this](std::string fault) { shared_status_->fail(std::move(fault)); });
  if (store_ || committer_->needs_checkpoints() || finalizer_->needs_checkpoints()) {
    std::vector<OutputFile*> files;
    if (store_)
      std::ranges::transform(outputs_, std::back_inserter(files),
                             [](const auto& file) { return file.get(); });
    checkpointer_ = std::make_unique<Checkpointer>(
        [this](Snapshot& snapshot) {
          finalizer_->prepare();
          committer_->commit(snapshot);
          finalizer_->publish();
          if (corrections_) corrections_->flush();
        },
        std::move(files), *shared_status_);
  }
  for (std::size_t source = 0; source < partitions.size(); ++source) {
    for (std::size_t number = 0; number < partitions[source].size(); ++number) {
      feeder_->add_partition(source, std::move(startup.readers[source][number]), partitions[source][number]);
    }
  }
  feeder_->collect();
  start_repairs(startup);
  feeder_->deliver_progress();
  if (options_.inspector != nullptr) feeder_->keep_history();
  monitor_ = std::make_unique<Monitor>(
      Monitor::Parts{*topology_, environment_.clock, *gate_, *shared_status_, *feeder_, options_.inspector,
                     environment_.wake, options_.state, options_.scheduling.threads == 0, false,
                     finalizer_.get(), stores_.get(), pipes_.get()},
      store_.get(), alert_lines);
}

void Node::start_repairs(const Startup& startup) {
  RepairHost host{*topology_,
                  environment_,
                  *gate_,
                  *feeder_,
                  *stores_,
                  options_.follow && !options_.gate.backfill,
                  options_.scheduling.threads > 0,
                  [this] {
                    drain();
                    // The receipts that this took would have woken the driver.
                    environment_.wake();
                  },
                  [this] {
                    if (store_) checkpoint_now();
                  }};
  repairs_ = std::make_unique<Repairs>(std::move(host), options_.repair_desk,
                                       startup.recovery ? &*startup.recovery : nullptr);
}

}  // namespace tidegate
