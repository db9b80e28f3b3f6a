#include "connectors/redis/stores.hpp"

#include <algorithm>
#include <thread>

#include "actors/gate.hpp"
#include "base/failure.hpp"
#include "base/log.hpp"
#include "connectors/redis/store_reader.hpp"
#include "connectors/redis/store_writer.hpp"
#include "messages/outputs.hpp"

namespace tidegate {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_queued_bytes = std::size_t{32} << 20U;
constexpr Duration poll_interval = 20ms;

}  // namespace

Stores::Stores(const Topology& topology, const Clock& clock, std::function<void()> wake)
    : topology_(topology), clock_(clock), wake_(std::move(wake)), readers_(topology.plan.features.size()) {
  for (const Need& need : topology.needs) {
    const FeaturePlan& feature = topology.plan.features[need.plan->feature];
    std::unique_ptr<StoreReader>& reader = readers_[need.plan->feature];
    if (reader || !need.reads_store || !feature.store) continue;
    reader = std::make_unique<StoreReader>(topology, feature, *feature.store, clock,
                                           [this](const AnswerBatch& batch) { post(batch); });
  }
  for (std::size_t index = 0; index < topology.plan.features.size(); ++index) {
    const FeaturePlan& feature = topology.plan.features[index];
    if (feature.publish && feature.publish->store)
      published_.push_back({index, std::make_unique<StoreWriter>(feature, *feature.publish->store, wake_)});
  }
}

Stores::~Stores() = default;

void Stores::refuse_evicted() const {
  for (const Published& one : published_) {
    if (!one.writer->eviction().has_happened) continue;
    throw Failure(fmt::format(
        "the Redis of `{}` has evicted keys under `maxmemory-policy {}`, and their versions with "
        "them, so this replay could store an older value where a newer one was. Use `noeviction` "
        "and refill it with `repair`; or pass --overwrite if the input has each key's newest row.",
        topology_.plan.features[one.feature].name, one.writer->eviction().policy));
  }
}

void Stores::start(const SavedState* saved, std::function<bool()> stop_requested) {
  stop_requested_ = std::move(stop_requested);
  for (const Published& one : published_) {
    if (const std::string& policy = one.writer->eviction().policy; !policy.empty()) {
      log_warning(
          "the Redis of `{}` has `maxmemory-policy {}`, so readers may find published values gone; use "
          "`noeviction`",
          topology_.plan.features[one.feature].name, policy);
    }
    one.writer->start(saved);
  }
}

StoreWriter* Stores::store_writer(std::size_t feature) const {
  const auto found = std::ranges::find(published_, feature, &Published::feature);
  return found == published_.end() ? nullptr : found->writer.get();
}

void Stores::submit(std::vector<StoreRead> reads) {
  for (StoreRead& read : reads) {
    StoreReader& reader = *readers_[topology_.needs[read.answer.id.need].plan->feature];
    reader.submit(std::move(read));
  }
}

void Stores::post(const AnswerBatch& batch) {
  {
    const std::lock_guard lock(mutex_);
    answers_.resize(topology_.options.shards);
    for (const Answer& answer : batch.answers) answers_[answer.id.router].add(answer, batch.bytes);
  }
  wake_();
}

std::vector<AnswerBatch> Stores::take_answers() {
  const std::lock_guard lock(mutex_);
  return std::exchange(answers_, {});
}

void Stores::write(std::size_t feature, OutputBatch records) {
  if (!records.empty())
    store_writer(feature)->enqueue({.records = std::move(records), .queued_at = clock_.now()});
}

void Stores::forward_acknowledged(Gate& gate, bool may_give_up) {
  for (Published& one : published_) {
    const std::string& name = topology_.plan.features[one.feature].name;
    if (OutputBatch records = one.writer->take_notifications(); !records.empty()) {
      gate.write(output::first_feature + one.feature, std::move(records));
      is_unsaved_ = true;
    }
    const std::string before = std::exchange(one.stall_reason, one.writer->stall_reason());
    if (before.empty() && !one.stall_reason.empty())
      log_warning("`{}` waits to be published: {}", name, one.stall_reason);
    if (!before.empty() && one.stall_reason.empty()) log_info("`{}` is published again", name);
    const StoreWriter::Backlog backlog = one.writer->backlog();
    const bool was_full = std::exchange(one.is_full, backlog.bytes >= most_queued_bytes);
    if (one.is_full && !one.stall_reason.empty() && (!was_full || before.empty()))
      log_warning("the queue of writes for `{}` is full, so its source is not read until Redis takes them",
                  name);
    if (was_full && !one.is_full) wake_();
    if (may_give_up && backlog.bytes > 0 && backlog.without_progress > 1min) {
      throw Failure(fmt::format("cannot publish `{}` for a minute now: {}. Run again once it is back.", name,
                                one.stall_reason));
    }
  }
}

void Stores::wait_briefly() {
  for (const Published& one : published_) {
    if (!one.writer->wait_for_writes(poll_interval)) std::this_thread::sleep_for(poll_interval);
  }
}

void Stores::step(Gate& gate, bool sources_have_ended) {
  if (published_.empty()) return;
  const GateOptions& options = topology_.options;
  const bool is_live = options.reads_stores;
  // A cluster's task goes on taking changes from the others after its own partitions have ended.
  forward_acknowledged(gate, !is_live || (sources_have_ended && !options.task));
  // On a virtual clock, a write takes no time.
  while (!is_live && (options.recorded ? has_pending_work() : has_full_queue()) && !stop_requested_()) {
    wait_briefly();
    forward_acknowledged(gate, true);
  }
  if (options.recorded) gate.drain();
}

bool Stores::needs_backpressure(std::size_t source) const {
  const Plan& plan = topology_.plan;
  return std::ranges::any_of(published_, [&](const Published& one) {
    if (!one.is_full) return false;
    const std::size_t blocked = plan.features[one.feature].source;
    // If the store is only slow, the sources of triggers that need the blocked source are paused too, so that
    // held triggers do not pile up.
    const auto waits_for_it = [&](const Need& need) {
      return need.source == blocked && plan.triggers[need.trigger].source == source;
    };
    return source == blocked ||
           (one.stall_reason.empty() && std::ranges::any_of(topology_.needs, waits_for_it));
  });
}

bool Stores::has_full_queue() const {
  return std::ranges::any_of(published_, &Published::is_full);
}

ArrivalTime Stores::waiting_since() const {
  ArrivalTime oldest = ArrivalTime::max();
  for (const Published& one : published_) oldest = std::min(oldest, one.writer->backlog().since);
  return oldest;
}

std::string Stores::stall_reason() const {
  for (const Published& one : published_) {
    if (!one.stall_reason.empty())
      return fmt::format("`{}` waits to be published: {}", topology_.plan.features[one.feature].name,
                         one.stall_reason);
  }
  return {};
}

void Stores::cut(Checkpoint& checkpoint) {
  is_unsaved_ = false;
  if (!topology_.options.durable) return;
  for (const Published& one : published_) one.writer->save(checkpoint.snapshot);
}

void Stores::drain_queues(Gate& gate) {
  const bool is_durable = topology_.options.durable;
  const WallClock clock;
  const ArrivalTime started = clock.now();
  const auto is_worth_waiting = [&](const Published& one) {
    const StoreWriter::Backlog backlog = one.writer->backlog();
    if (backlog.bytes == 0 || !stop_requested_()) return backlog.bytes > 0;
    return backlog.without_progress < 2s && (!is_durable || clock.now() < started + 2s);
  };
  for (forward_acknowledged(gate, false); std::ranges::any_of(published_, is_worth_waiting);
       forward_acknowledged(gate, !stop_requested_()))
    wait_briefly();
  for (const Published& one : published_) one.writer->stop();
  forward_acknowledged(gate, false);
  for (const Published& one : published_) {
    if (one.writer->backlog().bytes == 0) continue;
    log_warning("some changes of `{}` have not been written to its store, nor notified; {}",
                topology_.plan.features[one.feature].name,
                is_durable ? "the state keeps them for the next start"
                           : "without --state they are lost, until its source is read again from the start");
  }
}

}  // namespace tidegate
