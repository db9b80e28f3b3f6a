#include "actors/gate.hpp"

#include <caf/send.hpp>

#include "actors/feature/feature_shard.hpp"
#include "actors/gate_parts.hpp"
#include "actors/shells/scheduler.hpp"
#include "actors/shells/shell.hpp"
#include "actors/source/source_partition.hpp"
#include "actors/trigger/router.hpp"
#include "storage/history/row_table.hpp"

namespace tidegate {
namespace {

struct Config : WiredConfig {
  Config(const Wiring& wired, Scheduling scheduling) {
    wiring = &wired;
    Scheduler::install(*this, scheduling);
  }
};

/// A feature's progress in each partition: as it was saved, or else the partition's start.
std::vector<Progress> starting_progress(const FeaturePlan& feature, const GateStart& start) {
  std::vector<Progress> progress;
  if (start.saved != nullptr) {
    start.saved->read(stream::name(stream::progress, 0, feature.name), [&](std::string_view block) {
      Unpacker in(block);
      progress = SourceProgress::unpack(in);
    });
  }
  const std::vector<PartitionState>& partitions = start.partitions[feature.source];
  while (progress.size() < partitions.size()) {
    progress.push_back({progress.size(), {}, partitions[progress.size()].start});
  }
  return progress;
}

/// Sends a message from another task to the local actor that it is for.
struct Arrival {
  const Wiring& wiring;
  std::size_t task;
  std::size_t feature;
  EventTime horizon;

  template <class Message>
  void to_shard(Message message) const {
    caf::anon_send(wiring.features[feature][task], std::move(message));
  }

  void operator()(RowBatch rows) const {
    rows.horizon = horizon;
    to_shard(std::move(rows));
  }
  void operator()(TableRows rows) const {
    rows.horizon = horizon;
    caf::anon_send(wiring.tables[feature], static_cast<RowBatch&&>(rows));
  }
  void operator()(ChangeBatch changes) const {
    caf::anon_send(wiring.publishers[feature], std::move(changes));
  }
  void operator()(AskBatch asks) const { to_shard(std::move(asks)); }
  void operator()(std::vector<Watch> watches) const {
    std::vector<TriggerKeyActor> keys(watches.size());
    to_shard(Watches{std::move(watches), std::move(keys)});
  }
  void operator()(TimedOutWatches overdue) const { to_shard(std::move(overdue)); }
  void operator()(AnswerBatch answers) const { caf::anon_send(wiring.routers[task], std::move(answers)); }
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
    parts.partitions.resize(wiring.topology.plan.sources.size());
  }
  Actors(const Actors&) = delete;
  Actors& operator=(const Actors&) = delete;
  /// An actor ends when its last handle is dropped, which must happen before the actor system is destroyed.
  ~Actors() {
    scheduler().drain();
    sources.clear();
    wiring.remote_watchers.clear();
    wiring.features.clear();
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

  void spawn_feature(std::size_t feature, const std::vector<Progress>& progress, GateStart& start,
                     Releases& unsaved) {
    const Topology& topology = wiring.topology;
    const auto restored = [&](auto state) {
      if (start.saved != nullptr) state->restore(*start.saved);
      for (const Progress& partition : progress) state->start_partition(partition);
      return state;
    };
    GateParts::Feature& part = parts.features.emplace_back();
    auto& shards = wiring.features.emplace_back(topology.options.shards);
    for (std::size_t shard = 0; shard < topology.options.shards; ++shard) {
      if (!topology.runs_shard(shard)) continue;
      auto state = restored(std::make_unique<FeatureShard>(topology, feature, shard));
      if (Corrector* corrector = state->corrector(); corrector != nullptr && start.saved != nullptr) {
        corrector->set_clock(wiring.clock.now());
        corrector->restore(*start.saved, std::move(unsaved[{feature, shard}]));
      }
      part.shards.push_back(state.get());
      shards[shard] =
          staged(spawn_feature_partition(system, wiring, std::move(state)), SchedulingStage::feature);
    }
    wiring.tables.emplace_back();
    wiring.publishers.emplace_back();
    if (!topology.runs_shard(task_of_feature(feature, shards.size()))) return;
    if (topology.features[feature].has_table_stage) {
      auto table = restored(std::make_unique<RowTable>(topology, feature));
      part.table = table.get();
      wiring.tables.back() =
          staged(spawn_table_stage(system, wiring, feature, std::move(table)), SchedulingStage::table);
    }
    if (topology.plan.features[feature].publish) {
      auto merger =
          restored(std::make_unique<ChangeMerger>(topology, feature, std::move(start.published[feature])));
      part.publisher = merger.get();
      wiring.publishers.back() =
          staged(spawn_publisher(system, wiring, std::move(merger)), SchedulingStage::output);
    }
  }

  void spawn_source(std::size_t source, PartitionState state, std::vector<Position> feature_positions,
                    const SavedState* saved) {
    const std::size_t number = sources[source].size();
    sources[source].emplace_back();
    if (!wiring.topology.runs_shard(task_of_partition(source, number, wiring.routers.size()))) return;
    auto partition = std::make_unique<SourcePartition>(wiring.topology, source, number, std::move(state),
                                                       std::move(feature_positions));
    if (saved != nullptr) partition->restore(*saved);
    parts.partitions[source].push_back(partition.get());
    sources[source].back() =
        staged(spawn_watermark_source(system, wiring, std::move(partition)), SchedulingStage::source);
  }

  GateParts parts;
  Wiring wiring;
  Config config;
  caf::actor_system system;
  std::vector<std::vector<WatermarkSourceActor>> sources;
};

Gate::Gate(const Topology& topology, const Clock& clock, SharedStatus& shared_status,
           std::vector<LineWriter*> outputs, Scheduling scheduling, GateStart start)
    : actors_(std::make_unique<Actors>(Wiring{topology, clock, shared_status, start.stores, start.transport},
                                       scheduling)) {
  Actors& actors = *actors_;
  const Plan& plan = topology.plan;
  actors.wiring.sink =
      actors.staged(spawn_sink(actors.system, actors.wiring, std::move(outputs)), SchedulingStage::output);

  Releases unsaved = releases_of_lines(topology, start.unsaved_decisions);
  std::vector<std::vector<Progress>> progress;
  for (std::size_t feature = 0; feature < plan.features.size(); ++feature) {
    progress.push_back(starting_progress(plan.features[feature], start));
    actors.spawn_feature(feature, progress.back(), start, unsaved);
  }
  for (std::size_t shard = 0; shard < topology.options.shards; ++shard) {
    actors.wiring.routers.emplace_back();
    if (!topology.runs_shard(shard)) continue;
    auto router = std::make_unique<Router>(topology, shard);
    for (std::size_t trigger = 0; trigger < start.held.size(); ++trigger) {
      router->restore(trigger, std::exchange(start.held[trigger][shard], {}), clock.now());
    }
    actors.wiring.routers.back() =
        actors.staged(spawn_trigger_router(actors.system, actors.wiring, shard, std::move(router)),
                      SchedulingStage::router);
  }
  actors.sources.resize(plan.sources.size());
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    for (std::size_t partition = 0; partition < start.partitions[source].size(); ++partition) {
      std::vector<Position> positions(plan.features.size());
      for (std::size_t feature = 0; feature < positions.size(); ++feature) {
        if (plan.features[feature].source == source)
          positions[feature] = progress[feature][partition].position;
      }
      actors.spawn_source(source, std::move(start.partitions[source][partition]), std::move(positions),
                          start.saved);
    }
  }
}

Gate::~Gate() = default;

void Gate::add_partition(std::size_t source, PartitionState state) {
  actors_->spawn_source(source, std::move(state), std::vector<Position>(actors_->wiring.features.size()),
                        nullptr);
}

void Gate::deliver(std::size_t source, std::size_t partition, ChunkDelivery delivery) {
  caf::anon_send(actors_->sources[source][partition], std::move(delivery));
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
  const auto offer = [&](const auto& actor, std::string name) {
    // The odd numbers are left for a router's trigger keys.
    Probe probe{nullptr, std::move(name), order += 2};
    if (actor && fill(probe)) caf::anon_send<caf::message_priority::high>(actor, std::move(probe));
  };
  const auto offer_all = [&](const auto& actors, const std::string& prefix) {
    for (std::size_t number = 0; number < actors.size(); ++number)
      offer(actors[number], prefix + std::to_string(number));
  };
  for (std::size_t source = 0; source < plan.sources.size(); ++source)
    offer_all(actors_->sources[source], "watermark_source/" + plan.sources[source].name + "/");
  for (std::size_t feature = 0; feature < plan.features.size(); ++feature) {
    const std::string& name = plan.features[feature].name;
    offer(wiring.tables[feature], "table_stage/" + name);
    offer_all(wiring.features[feature], "feature_partition/" + name + "/");
    offer(wiring.publishers[feature], "publisher/" + name);
  }
  offer_all(wiring.routers, "trigger_router/");
  offer(wiring.sink, "sink");
}

void Gate::write(std::size_t output, Bytes lines) {
  actors_->wiring.shared_status.add_unwritten(lines.size());
  caf::anon_send(actors_->wiring.sink, Lines{output, std::move(lines)});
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
  std::for_each(actors_->sources.begin(), actors_->sources.end(), send_barriers);
  send_barriers(wiring.tables);
  std::for_each(wiring.features.begin(), wiring.features.end(), send_barriers);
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
