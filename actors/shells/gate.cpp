#include "actors/gate.hpp"

#include <caf/send.hpp>

#include <map>
#include "actors/feature/group_shard.hpp"
#include "actors/gate_parts.hpp"
#include "actors/shells/scheduler.hpp"
#include "actors/shells/shell.hpp"
#include "actors/source/derived_partition.hpp"
#include "actors/source/source_partition.hpp"
#include "actors/trigger/router.hpp"
#include "plan/derived_sources.hpp"
#include "storage/history/row_table.hpp"

namespace tidegate {
namespace {

struct Config : WiredConfig {
  Config(const Wiring& wired, Scheduling scheduling) {
    wiring = &wired;
    Scheduler::install(*this, scheduling);
  }
};

/// A row set's progress in each partition: as it was saved, or else the partition's start.
std::vector<Progress> starting_progress(const RowSet& rows, const GateStart& start) {
  std::vector<Progress> progress;
  if (start.saved != nullptr) {
    start.saved->read(stream::name(stream::progress, 0, rows.name), [&](std::string_view block) {
      Unpacker in(block);
      progress = SourceProgress::unpack(in);
    });
  }
  const std::vector<PartitionState>& partitions = start.partitions[rows.source];
  while (progress.size() < partitions.size()) {
    progress.push_back({progress.size(), {}, partitions[progress.size()].start});
  }
  return progress;
}

/// For each row set, up to where it has been given the rows of this partition.
std::vector<Position> known_positions(const Topology& topology, std::size_t source, std::size_t partition,
                                      const PartitionState& state,
                                      const std::vector<std::vector<Progress>>& progress) {
  std::vector<Position> positions(topology.row_sets.size());
  for (std::size_t row_set = 0; row_set < positions.size(); ++row_set) {
    const RowSet& rows = topology.row_sets[row_set];
    if (rows.source != source) continue;
    const auto sent = state.rows_sent.find(rows.name);
    positions[row_set] = std::max(progress[row_set][partition].position,
                                  sent == state.rows_sent.end() ? Position{} : sent->second);
  }
  return positions;
}

/// By trigger and partition, for the triggers of which sources are made.
using HeldReadTimes = std::map<std::pair<std::size_t, std::size_t>, ReadTimes>;

HeldReadTimes read_times_of_held(const Topology& topology, const GateStart& start, ArrivalTime now) {
  HeldReadTimes all;
  for (std::size_t trigger = 0; trigger < start.held.size(); ++trigger) {
    if (sources_from(topology.plan, trigger).empty()) continue;
    for (const std::vector<SavedBatch>& shard : start.held[trigger]) {
      for (const SavedBatch& batch : shard) {
        ReadTimes& times = all[{trigger, batch.partition}];
        for (const SavedTrigger& held : batch.triggers)
          times[held.position] = topology.options.recorded ? std::min(batch.read_at, now) : now;
      }
    }
  }
  return all;
}

/// Sends a message from another task to the local actor that it is for.
struct Arrival {
  const Wiring& wiring;
  std::size_t task;
  std::size_t feature;
  EventTime horizon;

  template <class Message>
  void to_shard(Message message) const {
    caf::anon_send(wiring.shard_of_feature(feature, task), std::move(message));
  }

  void operator()(RowBatch rows) const {
    rows.horizon = horizon;
    to_shard(std::move(rows));
  }
  void operator()(TableRows rows) const {
    rows.horizon = horizon;
    caf::anon_send(wiring.tables[rows.row_set], static_cast<RowBatch&&>(rows));
  }
  void operator()(ChangeBatch changes) const {
    caf::anon_send(wiring.publishers[feature], std::move(changes));
  }
  void operator()(AskBatch asks) const { to_shard(std::move(asks)); }
  void operator()(std::vector<Watch> watches) const {
    std::vector<TriggerKeyActor> keys(watches.size());
    to_shard(Watches{std::move(watches), std::move(keys)});
  }
  void operator()(ReleasedAnswers released) const { to_shard(std::move(released)); }
  void operator()(TimedOutWatches overdue) const { to_shard(std::move(overdue)); }
  void operator()(ReplyBatch replies) const { caf::anon_send(wiring.routers[task], std::move(replies)); }
  void operator()(Wakeup wakeup) const {
    const auto watcher = wiring.remote_watchers.extract(wakeup.answer.id);
    wake_key(watcher.mapped(), std::move(wakeup));
  }
};

}  // namespace

struct Gate::Actors {
  Actors(Wiring unwired, Scheduling scheduling)
      : wiring(std::move(unwired)), config(wiring, scheduling), system(config) {
    wiring.tap = &parts.tap;
    const Topology& topology = wiring.topology;
    parts.features.resize(topology.features.size());
    parts.row_sets.resize(topology.row_sets.size());
    parts.partitions.resize(topology.plan.sources.size());
    wiring.sources.resize(topology.plan.sources.size());
    for (std::size_t source = 0; source < topology.plan.sources.size(); ++source)
      wiring.schemas.push_back(std::make_unique<SourceSchema>(topology, source));
  }
  Actors(const Actors&) = delete;
  Actors& operator=(const Actors&) = delete;
  /// An actor ends when its last handle is dropped, which must happen before the actor system is destroyed.
  ~Actors() {
    scheduler().drain();
    wiring.decoders.clear();
    wiring.sources.clear();
    wiring.remote_watchers.clear();
    wiring.groups.clear();
    wiring.tables.clear();
    wiring.publishers.clear();
    wiring.routers.clear();
    wiring.sink = nullptr;
  }

  Scheduler& scheduler() { return static_cast<Scheduler&>(system.scheduler()); }

  template <class Handle>
  Handle staged(Handle actor, SchedulingStage stage) {
    scheduler().set_stage(dynamic_cast<caf::resumable*>(caf::actor_cast<caf::abstract_actor*>(actor)), stage);
    return actor;
  }

  /// `progress` has each row set's, for each partition.
  void spawn_group(std::size_t group, const std::vector<std::vector<Progress>>& progress,
                   const SavedState* saved, Releases& unsaved) {
    const Topology& topology = wiring.topology;
    auto& shards = wiring.groups.emplace_back(topology.options.shards);
    for (std::size_t shard = 0; shard < shards.size(); ++shard) {
      if (!topology.runs_shard(shard)) continue;
      auto state = std::make_unique<GroupShard>(topology, group, shard);
      for (RowSetShard& rows : state->row_sets()) {
        restore(rows, progress[rows.row_set()], saved);
        parts.row_sets[rows.row_set()].shards.push_back(&rows);
      }
      state->for_each_feature([&](FeatureShard& feature) {
        parts.features[feature.feature()].shards.push_back(&feature);
        if (feature.corrector() == nullptr || saved == nullptr) return;
        feature.corrector()->set_clock(wiring.clock.now());
        feature.corrector()->restore(*saved, std::move(unsaved[{feature.feature(), shard}]));
      });
      shards[shard] =
          staged(spawn_feature_partition(system, wiring, std::move(state)), SchedulingStage::feature);
    }
  }

  void spawn_table(std::size_t row_set, const std::vector<Progress>& progress, const SavedState* saved) {
    const RowSet& rows = wiring.topology.row_sets[row_set];
    wiring.tables.emplace_back();
    if (!rows.layout.has_table_stage ||
        !wiring.topology.runs_shard(wiring.topology.task_of_table_stage(rows.features.front())))
      return;
    auto table = std::make_unique<RowTable>(wiring.topology, row_set);
    restore(*table, progress, saved);
    parts.row_sets[row_set].table = table.get();
    wiring.tables.back() =
        staged(spawn_table_stage(system, wiring, row_set, std::move(table)), SchedulingStage::table);
  }

  void spawn_merger(std::size_t feature, const std::vector<Progress>& progress, GateStart& start) {
    wiring.publishers.emplace_back();
    if (!wiring.topology.plan.features[feature].publish ||
        !wiring.topology.runs_shard(wiring.topology.task_of_publisher(feature)))
      return;
    auto merger =
        std::make_unique<ChangeMerger>(wiring.topology, feature, std::move(start.published[feature]));
    restore(*merger, progress, start.saved);
    parts.features[feature].publisher = merger.get();
    wiring.publishers.back() =
        staged(spawn_publisher(system, wiring, std::move(merger)), SchedulingStage::output);
  }

  /// `start` is null for a partition that has just appeared.
  std::vector<std::unique_ptr<DerivedPartition>> make_derived(std::size_t source, std::size_t number,
                                                              SourcePartition& root, GateStart* start) {
    std::vector<std::unique_ptr<DerivedPartition>> all;
    for (const std::size_t made : descendants_of(wiring.topology.plan, source)) {
      PartitionState state{.start = root.state().start};
      if (start != nullptr) state = std::move(start->partitions[made].at(number));
      DerivedPartition& derived = *all.emplace_back(std::make_unique<DerivedPartition>(
          wiring.topology, *wiring.schemas[made], number, std::move(state)));
      if (start != nullptr && start->saved != nullptr)
        derived.restore(*start->saved, std::exchange(held_read_times[{derived.trigger(), number}], {}));
      root.fire_again_after(derived.trigger(), derived.fired_through());
    }
    return all;
  }

  void spawn_source(std::size_t source, PartitionState state, std::vector<Position> row_positions,
                    GateStart* start) {
    const std::size_t number = wiring.sources[source].size();
    wiring.sources[source].emplace_back();
    if (!wiring.topology.runs_shard(wiring.topology.task_of_partition(source, number))) return;
    auto partition = std::make_unique<SourcePartition>(wiring.topology, *wiring.schemas[source], number,
                                                       std::move(state), std::move(row_positions));
    if (start != nullptr && start->saved != nullptr) partition->restore(*start->saved);
    auto derived = make_derived(source, number, *partition, start);
    parts.partitions[source].push_back(partition.get());
    wiring.sources[source].back() =
        staged(spawn_watermark_source(system, wiring, std::move(partition), std::move(derived)),
               SchedulingStage::source);
  }

  template <class State>
  static void restore(State& state, const std::vector<Progress>& progress, const SavedState* saved) {
    if (saved != nullptr) state.restore(*saved);
    for (const Progress& partition : progress) state.start_partition(partition);
  }

  GateParts parts;
  Wiring wiring;
  Config config;
  caf::actor_system system;
  HeldReadTimes held_read_times;  ///< Until the sources are spawned.
  std::size_t next_decoder = 0;
  /// A smaller chunk is decoded by its watermark source, since the hop would cost more than it gains.
  std::size_t decoded_apart_from = std::size_t{16} << 10U;
};

Gate::Gate(const Topology& topology, const Clock& clock, SharedStatus& shared_status,
           std::vector<RecordWriter*> outputs, Scheduling scheduling, GateStart start)
    : actors_(std::make_unique<Actors>(Wiring{topology, clock, shared_status, start.stores, start.transport},
                                       scheduling)) {
  Actors& actors = *actors_;
  const Plan& plan = topology.plan;
  const auto reads_labels = [&](std::size_t output) {
    return output < outputs.size() && outputs[output] != nullptr && outputs[output]->reads_labels();
  };
  const bool wants_labels = reads_labels(output::decisions) || reads_labels(output::diverted) ||
                            shared_status.recent_output() != nullptr;
  actors.wiring.sink =
      actors.staged(spawn_sink(actors.system, actors.wiring, std::move(outputs)), SchedulingStage::output);

  Releases unsaved = releases_of_lines(topology, start.unsaved_decisions);
  std::vector<std::vector<Progress>> progress;
  for (const RowSet& rows : topology.row_sets) {
    progress.push_back(starting_progress(rows, start));
    actors.spawn_table(progress.size() - 1, progress.back(), start.saved);
  }
  for (std::size_t group = 0; group < topology.groups.size(); ++group)
    actors.spawn_group(group, progress, start.saved, unsaved);
  for (std::size_t feature = 0; feature < plan.features.size(); ++feature)
    actors.spawn_merger(feature, progress[topology.features[feature].row_set], start);

  // Actors that run in any order have decoders too, so that the simulator sees chunks overtake each other.
  if (scheduling.any_order) actors.decoded_apart_from = 1;
  const std::size_t decoders = scheduling.any_order ? 2 : scheduling.threads > 1 ? 2 * scheduling.threads : 0;
  while (actors.wiring.decoders.size() < decoders)
    actors.wiring.decoders.push_back(spawn_decoder(actors.system, actors.wiring));

  const ArrivalTime now = clock.now();
  actors.held_read_times = read_times_of_held(topology, start, now);
  for (std::size_t shard = 0; shard < topology.options.shards; ++shard) {
    actors.wiring.routers.emplace_back();
    if (!topology.runs_shard(shard)) continue;
    auto router = std::make_unique<Router>(topology, shard, start.observe_decisions);
    actors.parts.routers.push_back(router.get());
    router->flaws().pass_over(start.unsaved_flaws);
    if (!wants_labels) router->omit_labels();
    if (shared_status.recent_output() != nullptr) router->keep_json();
    for (std::size_t trigger = 0; trigger < start.held.size(); ++trigger) {
      router->restore(trigger, std::exchange(start.held[trigger][shard], {}), now);
      if (start.saved == nullptr) continue;
      const auto amend = [&](SavedBatch& batch) {
        if (start.amend_parked) start.amend_parked(start, trigger, batch);
      };
      router->restore_parked(trigger, *start.saved, amend, now);
    }
    actors.wiring.routers.back() =
        actors.staged(spawn_trigger_router(actors.system, actors.wiring, shard, std::move(router)),
                      SchedulingStage::router);
  }
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    if (plan.sources[source].from) continue;
    for (std::size_t partition = 0; partition < start.partitions[source].size(); ++partition) {
      std::vector<Position> positions =
          known_positions(topology, source, partition, start.partitions[source][partition], progress);
      actors.spawn_source(source, std::move(start.partitions[source][partition]), std::move(positions),
                          &start);
    }
  }
}

Gate::~Gate() = default;

void Gate::add_partition(std::size_t source, PartitionState state) {
  actors_->spawn_source(source, std::move(state), std::vector<Position>(actors_->wiring.tables.size()),
                        nullptr);
}

void Gate::deliver(ChunkDelivery delivery) {
  const Wiring& wiring = actors_->wiring;
  const ChunkReceipt& receipt = *delivery.context.receipt;
  // A partition's own decoder takes memory, which adds up where there are many.
  constexpr std::size_t few_partitions = 32;
  const bool is_among_few = wiring.sources[receipt.source].size() <= few_partitions;
  if (!wiring.decoders.empty() &&
      delivery.chunk.bytes.size() >= (is_among_few ? actors_->decoded_apart_from : 1))
    return caf::anon_send(wiring.decoders[actors_->next_decoder++ % wiring.decoders.size()],
                          std::move(delivery));
  caf::anon_send(wiring.sources[receipt.source][receipt.partition], std::move(delivery));
}

void Gate::answer(std::size_t router, AnswerBatch answers) {
  caf::anon_send(actors_->wiring.routers[router], std::move(answers));
}

void Gate::receive(RemoteMessage remote, EventTime horizon) {
  std::visit(Arrival{actors_->wiring, remote.task, remote.feature, horizon}, std::move(remote.message));
}

void Gate::tick(std::size_t router) {
  if (const auto& receiver = actors_->wiring.routers[router]) caf::anon_send(receiver, Tick{});
}

void Gate::probe(const std::function<bool(Probe&)>& fill) {
  const Wiring& wiring = actors_->wiring;
  const Plan& plan = wiring.topology.plan;
  std::uint64_t order = 0;
  std::size_t feature = 0;
  const auto offer = [&](const auto& actor, std::string name) {
    // The odd numbers are left for a router's trigger keys.
    Probe probe{.name = std::move(name), .order = order += 2, .feature = feature};
    if (actor && fill(probe)) caf::anon_send<caf::message_priority::high>(actor, std::move(probe));
  };
  const auto offer_all = [&](const auto& actors, const std::string& prefix) {
    for (std::size_t number = 0; number < actors.size(); ++number)
      offer(actors[number], prefix + std::to_string(number));
  };
  for (std::size_t source = 0; source < plan.sources.size(); ++source)
    offer_all(wiring.sources[source], "watermark_source/" + plan.sources[source].name + "/");
  for (; feature < plan.features.size(); ++feature) {
    const std::string& name = plan.features[feature].name;
    offer(wiring.tables[wiring.topology.features[feature].row_set], "table_stage/" + name);
    offer_all(wiring.groups[wiring.topology.row_set_of(feature).group], "feature_partition/" + name + "/");
    offer(wiring.publishers[feature], "publisher/" + name);
  }
  offer_all(wiring.routers, "trigger_router/");
  offer(wiring.sink, "sink");
}

void Gate::probe_shard(std::size_t shard, Probe probe) {
  const FeaturePartitionActor& actor = actors_->wiring.shard_of_feature(probe.feature, shard);
  // Waking a worker would take longer than the answer does.
  if (actor)
    actors_->scheduler().run_receivers_here(
        [&] { caf::anon_send<caf::message_priority::high>(actor, std::move(probe)); });
}

void Gate::probe_partitions(std::size_t source, const Probe& probe) {
  for (const WatermarkSourceActor& actor : actors_->wiring.sources[source]) {
    if (actor) caf::anon_send<caf::message_priority::high>(actor, probe);
  }
}

void Gate::take_new_rules() {
  const Wiring& wiring = actors_->wiring;
  for (std::size_t source = 0; source < wiring.schemas.size(); ++source) {
    // Partitions refer to their schema, so the new one takes its place in memory.
    SourceSchema* const schema = wiring.schemas[source].get();
    std::destroy_at(schema);
    [&]() noexcept { std::construct_at(schema, wiring.topology, source); }();
  }
  const auto tell = [](const auto& receivers) {
    for (const auto& receiver : receivers) {
      if (receiver) caf::anon_send(receiver, NewRules{});
    }
  };
  tell(wiring.decoders);
  std::ranges::for_each(wiring.sources, tell);
  tell(wiring.routers);
  drain();
}

void Gate::write(std::size_t output, OutputBatch records) {
  records.output = output;
  actors_->wiring.shared_status.add_unwritten(records.lines().size());
  caf::anon_send(actors_->wiring.sink, OutputDelivery{std::move(records)});
}

void Gate::drain() {
  actors_->scheduler().drain();
}

Snapshot Gate::snapshot(const std::vector<EventTime>& horizons, bool compact) {
  const Wiring& wiring = actors_->wiring;
  const auto send_barriers = [&](const auto& receivers) {
    for (const auto& receiver : receivers) {
      if (receiver) caf::anon_send(receiver, Barrier{horizons, compact});
    }
  };
  std::for_each(wiring.sources.begin(), wiring.sources.end(), send_barriers);
  send_barriers(wiring.tables);
  std::for_each(wiring.groups.begin(), wiring.groups.end(), send_barriers);
  send_barriers(wiring.routers);
  send_barriers(wiring.publishers);
  drain();
  return wiring.shared_status.take_snapshot();
}

GateParts& Gate::parts() {
  return actors_->parts;
}

Counters Gate::counters() {
  for (const auto& router : actors_->wiring.routers) {
    if (router) caf::anon_send(router, CountersRequest{});
  }
  drain();
  return actors_->wiring.shared_status.take_counters();
}

}  // namespace tidegate
