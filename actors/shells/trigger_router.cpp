#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <map>
#include "actors/inspect/probes.hpp"
#include "actors/shells/scheduler.hpp"
#include "actors/shells/shell.hpp"
#include "actors/trigger/gatherer.hpp"
#include "actors/trigger/router.hpp"
#include "base/prefetch.hpp"
#include "plan/derived_sources.hpp"

namespace tidegate {
namespace {

/// The actor around a Router. It also spawns and reuses the shard's trigger keys.
class TriggerRouter final : public Shell<TriggerRouterActor> {
 public:
  TriggerRouter(caf::actor_config& config, const Wiring* wiring, std::size_t shard,
                std::unique_ptr<Router> router)
      : Shell(config, wiring),
        shard_(shard),
        router_(std::move(router)),
        keys_(wiring->topology.plan.triggers.size()) {
    if (wiring->shared_status.recent_output() != nullptr) router_->enable_metrics();
    wiring->shared_status.post_status(shard_, router_->status());
  }

  const char* name() const override { return "trigger_router"; }

  Behavior make_behavior() override {
    return {[this](TriggerBatch& batch) {
              // The status must be posted before the credit goes back.
              const Credit credit = batch.credit;
              router_->add(std::move(batch), wiring().clock.now());
              flush();
            },
            [this](const ReplyBatch& batch) {
              router_->reply(batch, wiring().clock.now());
              flush_with(batch.credit);
            },
            [this](const AnswerBatch& batch) {
              router_->answer(batch, wiring().clock.now());
              flush_with(batch.credit);
            },
            [this](Flush) {
              flushing_ = false;
              flush();
            },
            [this](DecisionsWritten) {
              awaits_sink_ = false;
              router_->resume(wiring().clock.now());
              flush();
            },
            [this](Tick) {
              router_->tick(wiring().clock.now(), wiring().shared_status.postponed_triggers());
              router_->unpark(wiring().clock.now(), wiring().shared_status.are_outputs_full());
              flush();
            },
            [this](NewRules) {
              decoders_.clear();
              router_->take_new_rules();
            },
            [this](CountersRequest) { wiring().shared_status.post_counters(router_->counters()); },
            [this](const Probe& probe) {
              router_->settle();
              for (KeyProbe& key : answer_probe(probe, mailbox().size(), *router_, wiring().topology)) {
                const auto found = keys_[key.trigger].find(hash_text(key.key));
                if (found != keys_[key.trigger].end())
                  anon_send<caf::message_priority::high>(found->second.actor, std::move(key.probe));
              }
            },
            [this](const Barrier&) { post_snapshot(*router_); }};
  }

  void on_exit() override {
    keys_.clear();
    spares_.clear();
  }

 private:
  struct Key {
    TriggerKeyActor actor;
    std::size_t held = 0;
  };
  static constexpr std::size_t spares_in_all = 32768;
  /// A feature and one of its shards.
  using Target = std::pair<std::size_t, std::size_t>;

  std::size_t feature_of(std::uint32_t need) const { return wiring().topology.needs[need].plan->feature; }

  /// Keys may answer one by one, and without a credit. A Flush queued behind their answers lets one write
  /// serve them all.
  void flush_with(const Credit& credit) {
    if (credit) return flush();
    if (!std::exchange(flushing_, true)) send_to(caf::actor_cast<TriggerRouterActor>(this), Flush{});
  }

  void flush() {
    RouterOutbox& outbox = router_->outbox();
    for (auto& [shard, batch] : outbox.asks) {
      const std::size_t feature = feature_of(batch.needs.front());
      send_to_shard(feature, shard, std::move(batch));
    }
    outbox.asks.clear();
    if (!outbox.holds.empty()) hand_to_keys(outbox.holds);
    const std::size_t max_spares = spares_in_all / wiring().routers.size();
    for (const auto& [trigger, hash] : outbox.unholds) keys_[trigger].prefetch(hash);
    for (const auto& [trigger, hash] : outbox.unholds) {
      const auto key = keys_[trigger].find(hash);
      if (--key->second.held > 0) continue;
      if (spares_.size() < max_spares) spares_.push_back(std::move(key->second.actor));
      keys_[trigger].erase(key);
    }
    outbox.unholds.clear();
    if (!outbox.expiries.empty()) expire(outbox.expiries);
    if (!outbox.store_reads.empty()) wiring().stores->submit(std::exchange(outbox.store_reads, {}));
    Credit written;
    if (router_->is_paused() && !std::exchange(awaits_sink_, true))
      written = send_when_done(caf::actor_cast<TriggerRouterActor>(this), DecisionsWritten{});
    emit(output::rejects, outbox.rejects);
    const auto emit_decisions = [&] { emit(output::decisions, outbox.decisions, written); };
    // The sink then finds the lines in this core's cache, and frees their memory for the next.
    if (wiring().topology.options.backfill && !written) {
      static_cast<Scheduler&>(system().scheduler()).run_receivers_here(emit_decisions);
    } else {
      emit_decisions();
    }
    emit(output::diverted, outbox.diverted, written);
    // Released answers are sent after their decisions, and before the status that lets their history be
    // pruned.
    for (auto& [target, released] : outbox.releases)
      send_to_shard(target.first, target.second, std::move(released));
    outbox.releases.clear();
    for (DecidedEvents::Part& part : router_->decided_events().take()) send_decided(part);
    router_->settle();
    wiring().shared_status.post_status(shard_, router_->status());
  }

  /// The records are decoded here, where the routers share the work. A trigger is held where it was read.
  void send_decided(DecidedEvents::Part& part) {
    const Topology& topology = wiring().topology;
    // A timeout in recorded traffic counts from the reading, and a trigger on these records is read only now.
    const ArrivalTime read_at = topology.options.recorded ? wiring().clock.now() : part.read_at;
    const std::vector<std::size_t>& sources = router_->decided_events().sources_of(part.trigger);
    for (const std::size_t& source : sources) {
      const SourceSchema& schema = *wiring().schemas[source];
      RecordDecoder& decoder =
          decoders_.try_emplace(source, schema.plan(), schema.projection()).first->second;
      Chunk records = &source == &sources.back() ? std::exchange(part.records, {}) : part.records;
      send_to(
          wiring().sources[root_source(topology.plan, source)][part.partition],
          DecidedRecords{source, read_at, schema.evaluate(decoder.decode(std::move(records)), part.partition),
                         part.weak, part.timed});
    }
  }

  void hand_to_keys(std::vector<RouterOutbox::NewHold>& holds) {
    absl::btree_map<Target, Watches> batches;
    for (const RouterOutbox::NewHold& fresh : holds) keys_[fresh.name.trigger].prefetch(fresh.name.hash);
    for (RouterOutbox::NewHold& fresh : holds) {
      Key& key = keys_[fresh.name.trigger][fresh.name.hash];
      ++key.held;
      if (!key.actor && spares_.empty()) {
        key.actor = spawn_trigger_key(system(), wiring(), fresh.hold);
      } else {
        if (!key.actor) {
          // Only the actor's reference count will be touched.
          if (spares_.size() > actor_prefetch_distance)
            prefetch_line(
                caf::actor_cast<caf::actor_control_block*>(*(spares_.end() - actor_prefetch_distance - 1)));
          key.actor = std::move(spares_.back());
          spares_.pop_back();
        }
        if (Gatherer::needs_hold_message(fresh.hold)) send_to(key.actor, fresh.hold);
      }
      for (Watch& watch : fresh.watches) {
        const Target target{feature_of(watch.id.need), shard_of(watch.hash, wiring().routers.size())};
        Watches& batch = batches[target];
        if (batch.watches.empty()) batch.watches.reserve(holds.size() / batches.size());
        batch.watches.push_back(std::move(watch));
        batch.keys.push_back(key.actor);
      }
    }
    holds.clear();
    for (auto& [target, batch] : batches) send_watches(target.first, target.second, std::move(batch));
  }

  void send_watches(std::size_t feature, std::size_t shard, Watches batch) {
    if (const auto& receiver = wiring().shard_of_feature(feature, shard))
      return send_to(receiver, std::move(batch));
    for (std::size_t at = 0; at < batch.watches.size(); ++at)
      wiring().remote_watchers.emplace(batch.watches[at].id, std::move(batch.keys[at]));
    wiring().transport->send({shard, feature, std::move(batch.watches)});
  }

  void expire(std::vector<RouterOutbox::Expiry>& expiries) {
    absl::btree_map<Target, TimedOutWatches> batches;
    for (const auto& [shard, id] : expiries) batches[{feature_of(id.need), shard}].needs.push_back(id);
    expiries.clear();
    for (auto& [target, batch] : batches) send_to_shard(target.first, target.second, std::move(batch));
  }

  std::size_t shard_;
  std::unique_ptr<Router> router_;
  std::vector<absl::flat_hash_map<std::uint64_t, Key>> keys_;  ///< For each trigger, by the hash of the key.
  /// Idle trigger keys. Reusing one for a new key costs far less than ending it and spawning another.
  std::vector<TriggerKeyActor> spares_;
  std::map<std::size_t, RecordDecoder> decoders_;  ///< For the sources that are made from triggers.
  bool flushing_ = false;
  bool awaits_sink_ = false;
};

}  // namespace

TriggerRouterActor spawn_trigger_router(caf::actor_system& system, const Wiring& wiring, std::size_t shard,
                                        std::unique_ptr<Router> router) {
  return system.spawn<TriggerRouter, shell_options>(&wiring, shard, std::move(router));
}

}  // namespace tidegate
