#include <caf/send.hpp>

#include "actors/feature/group_shard.hpp"
#include "actors/inspect/pending_trial.hpp"
#include "actors/inspect/probes.hpp"
#include "actors/shells/scheduler.hpp"
#include "actors/shells/shell.hpp"
#include "actors/source/row_tap.hpp"
#include "base/log.hpp"
#include "storage/history/row_table.hpp"
#include "storage/history/slots.hpp"

namespace tidegate {
namespace {

/// The actor around a GroupShard.
class FeaturePartition final : public Shell<FeaturePartitionActor> {
 public:
  FeaturePartition(caf::actor_config& config, const Wiring* wiring, std::unique_ptr<GroupShard> shard)
      : Shell(config, wiring), shard_(std::move(shard)), answers_(wiring->topology.options.shards) {}

  const char* name() const override { return "feature_partition"; }

  Behavior make_behavior() override {
    return {[this](RowBatch& batch) { apply(batch); },
            [this](AskBatch& batch) {
              const Credit credit = batch.credit;
              shard_->ask(std::move(batch));
              flush(credit);
            },
            [this](Watches& batch) {
              for (std::size_t at = 0; at < batch.watches.size(); ++at)
                batch.watches[at].watcher = keys_.add(std::move(batch.keys[at]));
              shard_->watch(std::move(batch.watches));
              flush(nullptr);
            },
            [this](const TimedOutWatches& overdue) {
              for (const NeedId id : overdue.needs) shard_->expire(id);
              flush(nullptr);
            },
            [this](ReleasedAnswers& released) {
              shard_->keep(std::move(released), wiring().clock.now());
              emit_corrections();
            },
            [this](const Probe& probe) {
              if (probe.trial) return probe.trial->answer(*shard_);
              answer_probe(probe, mailbox().size(), shard_->feature(probe.feature));
            },
            [this](Recheck) {
              shard_->wake();
              flush(std::exchange(recheck_credit_, nullptr));
            },
            [this](const Barrier& barrier) {
              post_snapshot(*shard_, barrier.horizons, barrier.compact);
              wiring().shared_status.post_counters(std::exchange(counters_, {}));
            }};
  }

  void on_exit() override { keys_ = {}; }

 private:
  void emit_corrections() {
    if (wiring().topology.plan.outputs.corrections.empty()) return;
    shard_->for_each_feature(
        [this](FeatureShard& feature) { emit(output::corrections, feature.corrector()->corrections()); });
  }

  void apply(RowBatch& batch) {
    if (const Topology& topology = wiring().topology;
        topology.options.task && !wiring().tables[batch.row_set]) {
      const RowSet& row_set = topology.row_sets[batch.row_set];
      wiring().tap->receive(row_set.source, batch, row_set.layout.has_table_stage);
    }
    RowSetShard& rows = shard_->row_set(batch.row_set);
    for (FeatureShard& feature : rows.features()) {
      counters_.feature_rows.add(feature.feature(), batch.size());
      if (Corrector* corrector = feature.corrector()) corrector->set_clock(wiring().clock.now());
    }
    const bool may_wake = rows.apply(batch);
    FeatureOutbox& outbox = shard_->outbox();
    log_warnings(std::exchange(outbox.warnings, {}));
    emit_corrections();
    for (auto& [feature, changes] : std::exchange(outbox.changes, {}))
      send_to(wiring().publishers[feature], wiring().topology.task_of_publisher(feature), feature,
              std::move(changes));
    if (recheck_credit_ || !may_wake) return;
    // The Recheck queues behind the rows that are already in the mailbox, so one check serves them all.
    recheck_credit_ = batch.credit;
    send_to(caf::actor_cast<FeaturePartitionActor>(this), Recheck{});
  }

  void flush(Credit credit) {
    FeatureOutbox& outbox = shard_->outbox();
    outbox.value_bytes = 0;
    if (shard_->has_deferred())
      credit = send_when_done(caf::actor_cast<FeaturePartitionActor>(this), Recheck{}, credit);
    send_replies(credit);
    auto& scheduler = static_cast<Scheduler&>(system().scheduler());
    for (std::span<Wakeup> rest = outbox.wakeups; !rest.empty();) {
      // The routers can start on these while the next are woken.
      constexpr std::size_t max_at_once = 1024;
      const auto some = rest.first(std::min(rest.size(), max_at_once));
      pool_answers(answers_, [&] { scheduler.run_receivers_here([&] { wake_keys(some); }); });
      send_answers(credit);
      rest = rest.subspan(some.size());
    }
    outbox.wakeups.clear();
  }

  void send_replies(const Credit& credit) {
    std::vector<ReplyBatch>& replies = shard_->outbox().replies;
    for (std::size_t router = 0; router < replies.size(); ++router) {
      if (replies[router].needs.empty()) continue;
      replies[router].credit = credit;
      send_to(wiring().routers[router], router, 0, std::exchange(replies[router], {}));
    }
  }

  /// A trigger key runs in the same gate as its router.
  void send_answers(const Credit& credit) {
    for (std::size_t router = 0; router < answers_.size(); ++router) {
      if (answers_[router].answers.empty()) continue;
      answers_[router].credit = credit;
      send_to(wiring().routers[router], std::exchange(answers_[router], {}));
    }
  }

  void wake_keys(std::span<Wakeup> wakeups) {
    for (std::size_t at = 0; at < wakeups.size(); ++at) {
      if (at + actor_prefetch_distance < wakeups.size())
        prefetch_actor(keys_[wakeups[at + actor_prefetch_distance].watcher]);
      Wakeup& wakeup = wakeups[at];
      const std::size_t task = wakeup.answer.id.router;
      if (const TriggerKeyActor key = keys_.take(wakeup.watcher)) {
        wake_key(key, std::move(wakeup));
      } else {
        wiring().transport->send({task, 0, std::move(wakeup)});
      }
    }
  }

  std::unique_ptr<GroupShard> shard_;
  std::vector<AnswerBatch> answers_;  ///< For each router, what the keys that it has woken have gathered.
  Slots<TriggerKeyActor> keys_;       ///< Indexed by `Watch::watcher`.
  Credit recheck_credit_;             ///< Set while a Recheck is in flight.
  Counters counters_;
};

/// The actor around a RowTable.
class TableStage final : public Shell<TableStageActor> {
 public:
  TableStage(caf::actor_config& config, const Wiring* wiring, std::size_t row_set,
             std::unique_ptr<RowTable> table)
      : Shell(config, wiring), rows_(wiring->topology.row_sets[row_set]), table_(std::move(table)) {}

  const char* name() const override { return "table_stage"; }

  Behavior make_behavior() override {
    return {[this](RowBatch& batch) {
              if (wiring().topology.options.task)
                wiring().tap->receive(rows_.source, batch, /*is_filtered=*/false);
              for (const std::size_t feature : rows_.features)
                counters_.table_rows.add(feature, batch.size());
              std::vector<RowBatch> shards = table_->route(batch);
              for (std::size_t shard = 0; shard < shards.size(); ++shard) {
                send_to_shard(rows_.features.front(), shard, std::move(shards[shard]));
              }
            },
            [this](const Probe& probe) { answer_probe(probe, mailbox().size()); },
            [this](const Barrier& barrier) {
              if (barrier.compact) table_->compact(barrier.horizons[rows_.features.front()]);
              post_snapshot(*table_);
              wiring().shared_status.post_counters(std::exchange(counters_, {}));
            }};
  }

 private:
  const RowSet& rows_;
  std::unique_ptr<RowTable> table_;
  Counters counters_;
};

}  // namespace

void wake_key(const TriggerKeyActor& key, Wakeup wakeup) {
  if (wakeup.answer.wait == Wait::ingested) {
    caf::anon_send(key, IngestionEvent{std::move(wakeup)});
  } else if (wakeup.answer.wait == Wait::timeout) {
    caf::anon_send(key, TimeoutEvent{std::move(wakeup)});
  } else {
    caf::anon_send(key, WatermarkEvent{std::move(wakeup)});
  }
}

FeaturePartitionActor spawn_feature_partition(caf::actor_system& system, const Wiring& wiring,
                                              std::unique_ptr<GroupShard> shard) {
  return system.spawn<FeaturePartition, shell_options>(&wiring, std::move(shard));
}

TableStageActor spawn_table_stage(caf::actor_system& system, const Wiring& wiring, std::size_t row_set,
                                  std::unique_ptr<RowTable> table) {
  return system.spawn<TableStage, shell_options>(&wiring, row_set, std::move(table));
}

}  // namespace tidegate
