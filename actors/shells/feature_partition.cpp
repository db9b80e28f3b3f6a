#include <caf/send.hpp>

#include "actors/feature/feature_shard.hpp"
#include "actors/inspect/probes.hpp"
#include "actors/shells/scheduler.hpp"
#include "actors/shells/shell.hpp"
#include "base/log.hpp"
#include "storage/history/row_table.hpp"
#include "storage/history/slots.hpp"

namespace tidegate {
namespace {

/// The actor around a FeatureShard.
class FeaturePartition final : public Shell<FeaturePartitionActor> {
 public:
  FeaturePartition(caf::actor_config& config, const Wiring* wiring, std::unique_ptr<FeatureShard> shard)
      : Shell(config, wiring), shard_(std::move(shard)) {}

  const char* name() const override { return "feature_partition"; }

  Behavior make_behavior() override {
    return {[this](const RowBatch& batch) { apply(batch); },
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
              Corrector& corrector = *shard_->corrector();
              corrector.set_clock(wiring().clock.now());
              corrector.keep(std::move(released));
              emit(output::corrections, corrector.lines());
            },
            [this](const Probe& probe) { answer_probe(probe, mailbox().size(), *shard_); },
            [this](Recheck) {
              shard_->wake();
              flush(std::exchange(recheck_credit_, nullptr));
            },
            [this](const Barrier& barrier) {
              if (barrier.compact) shard_->compact(barrier.horizons[shard_->feature()]);
              post_snapshot(*shard_, barrier.horizons[shard_->feature()]);
              wiring().shared_status.post_counters(std::exchange(counters_, {}));
            }};
  }

  void on_exit() override { keys_ = {}; }

 private:
  void apply(const RowBatch& batch) {
    counters_.feature_rows.add(shard_->feature(), batch.rows.size());
    Corrector* corrector = shard_->corrector();
    if (corrector != nullptr) corrector->set_clock(wiring().clock.now());
    const bool may_wake = shard_->apply(batch);
    if (std::string& warning = shard_->outbox().warning; !warning.empty())
      log_warning("{}", std::exchange(warning, {}));
    if (corrector != nullptr) emit(output::corrections, corrector->lines());
    if (auto changes = std::exchange(shard_->outbox().changes, std::nullopt)) {
      const std::size_t feature = shard_->feature();
      send_to(wiring().publishers[feature], task_of_feature(feature, wiring().routers.size()), feature,
              std::move(*changes));
    }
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
    send_answers(credit);
    auto& scheduler = static_cast<Scheduler&>(system().scheduler());
    for (std::span<Wakeup> rest = outbox.wakeups; !rest.empty();) {
      // The routers can start on these while the next are woken.
      constexpr std::size_t max_at_once = 1024;
      const auto some = rest.first(std::min(rest.size(), max_at_once));
      pool_answers(outbox.answers, [&] { scheduler.run_receivers_here([&] { wake_keys(some); }); });
      send_answers(credit);
      rest = rest.subspan(some.size());
    }
    outbox.wakeups.clear();
  }

  void send_answers(const Credit& credit) {
    std::vector<AnswerBatch>& batches = shard_->outbox().answers;
    for (std::size_t router = 0; router < batches.size(); ++router) {
      if (batches[router].answers.empty()) continue;
      batches[router].credit = credit;
      send_to(wiring().routers[router], router, 0, std::exchange(batches[router], {}));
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

  std::unique_ptr<FeatureShard> shard_;
  Slots<TriggerKeyActor> keys_;  ///< Indexed by `Watch::watcher`.
  Credit recheck_credit_;        ///< Set while a Recheck is in flight.
  Counters counters_;
};

/// The actor around a RowTable.
class TableStage final : public Shell<TableStageActor> {
 public:
  TableStage(caf::actor_config& config, const Wiring* wiring, std::size_t feature,
             std::unique_ptr<RowTable> table)
      : Shell(config, wiring), feature_(feature), table_(std::move(table)) {}

  const char* name() const override { return "table_stage"; }

  Behavior make_behavior() override {
    return {[this](const RowBatch& batch) {
              counters_.table_rows.add(feature_, batch.rows.size());
              std::vector<RowBatch> shards = table_->route(batch);
              for (std::size_t shard = 0; shard < shards.size(); ++shard) {
                send_to_shard(feature_, shard, std::move(shards[shard]));
              }
            },
            [this](const Probe& probe) { answer_probe(probe, mailbox().size()); },
            [this](const Barrier& barrier) {
              if (barrier.compact) table_->compact(barrier.horizons[feature_]);
              post_snapshot(*table_);
              wiring().shared_status.post_counters(std::exchange(counters_, {}));
            }};
  }

 private:
  std::size_t feature_;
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
                                              std::unique_ptr<FeatureShard> shard) {
  return system.spawn<FeaturePartition, shell_options>(&wiring, std::move(shard));
}

TableStageActor spawn_table_stage(caf::actor_system& system, const Wiring& wiring, std::size_t feature,
                                  std::unique_ptr<RowTable> table) {
  return system.spawn<TableStage, shell_options>(&wiring, feature, std::move(table));
}

}  // namespace tidegate
