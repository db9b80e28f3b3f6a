#include "runtime/monitor/key_lookups.hpp"

#include "base/display_text.hpp"
#include "base/keys.hpp"
#include "connectors/redis/store_reader.hpp"
#include "runtime/monitor/request_rules.hpp"
#include "storage/history/view.hpp"

namespace tidegate {
namespace {

/// A look-up is answered as a need with no settings would be.
Plan with_plain_needs(Plan plan) {
  // Derived sources find their parents through the pipeline's own triggers.
  for (TriggerPlan& trigger : plan.triggers) trigger = {.source = trigger.source};
  plan.triggers.emplace_back();
  for (std::size_t feature = 0; feature < plan.features.size(); ++feature)
    plan.triggers.back().needs.push_back({.feature = feature});
  return plan;
}

}  // namespace

KeyLookups::KeyLookups(const MonitoredNode& node, const ProgressTracker& progress, const ActorProber& prober)
    : topology_(node.topology),
      clock_(node.clock),
      feeder_(node.feeder),
      progress_(progress),
      prober_(prober),
      lookup_topology_(with_plain_needs(topology_.plan), {.reads_stores = topology_.options.reads_stores}) {
  const auto deliver = [this, wake = node.wake](const AnswerBatch& batch) {
    {
      const std::lock_guard lock(mutex_);
      for (const Answer& answer : batch.answers) fetched_[answer.id.ticket].add(answer, batch.bytes);
    }
    wake();
  };
  for (std::size_t feature = 0; feature < lookup_topology_.needs.size(); ++feature) {
    const FeaturePlan& plan = lookup_topology_.plan.features[feature];
    if (lookup_topology_.needs[feature].reads_store && plan.store)
      stores_[feature] = std::make_unique<StoreReader>(lookup_topology_, plan, *plan.store, clock_, deliver);
  }
}

KeyLookups::~KeyLookups() {
  for (const OpenLookup& look_up : open_)
    look_up.reply(AdminResponse::failed(AdminResponse::Fault::unavailable, "the node is stopping"));
}

void KeyLookups::start(const LiveInspector::Call& call, std::size_t feature) {
  const AdminRequest& request = call.request;
  const FeaturePlan& plan = topology_.plan.features[feature];
  const auto pending = std::make_shared<PendingRequest>(request, clock_.now());
  KeyRead& read = pending->read;
  read = {&lookup_topology_, lookup_key(request, plan, topology_.plan.sources[plan.source]),
          request.at.value_or(EventTime{clock_.date().nanos}),
          request.wait > Duration{0} ? Wait::timeout : Wait::none};
  if (!topology_.runs_shard(shard_of(hash_text(read.key), topology_.options.shards)))
    return call.reply(AdminResponse::failed(AdminResponse::Fault::not_found, "another task has this key"));
  if (!request.at && request.kind == AdminRequest::Kind::get) {
    const std::string slice(slice_of(read.key, topology_.features[feature].sliced));
    const SliceProgress view = progress_.of_slice(plan.source, feature, slice, nullptr);
    const EventTime newest =
        std::max(view.seen, view.complete.finite() ? view.complete - Duration{1} : view.seen);
    if (newest.finite()) read.at = newest;
  }
  open_.push_back({call.reply, pending, feature, next_ticket_++});
}

void KeyLookups::step() {
  open_.remove_if([&](OpenLookup& look_up) { return advance(look_up); });
}

ArrivalTime KeyLookups::next_step() const {
  ArrivalTime next = ArrivalTime::max();
  for (const OpenLookup& look_up : open_) {
    if (look_up.stage == Stage::watermark) next = std::min(next, look_up.deadline());
  }
  return next;
}

bool KeyLookups::advance(OpenLookup& look_up) {
  const FeaturePlan& plan = topology_.plan.features[look_up.feature];
  PendingRequest& pending = *look_up.pending;
  const KeyRead& read = pending.read;
  if (look_up.stage == Stage::watermark) {
    const EventTime watermark = feeder_.sources()[plan.source].progress.active_watermark(
        slice_of(read.key, topology_.features[look_up.feature].sliced));
    if (watermark <= view_at(plan, read.at).last && clock_.now() < look_up.deadline()) return false;
    look_up.stage = Stage::shard;
    prober_.send_to_shard(look_up.pending, look_up.feature,
                          shard_of(hash_text(read.key), topology_.options.shards));
  }
  if (look_up.stage == Stage::shard) {
    if (!pending.done) return false;
    // Only a shard that has failed leaves no answer, and the node is about to stop with that failure.
    if (pending.answer.answers.empty()) return false;
    look_up.value = pending.take().front().value.value_or(ValueInfo{});
    Answer answer = pending.answer.answers.front();
    const auto store = stores_.find(look_up.feature);
    if (store == stores_.end() || answer.status == Status::expired) {
      finish(look_up, answer, pending.answer.bytes[answer.values]);
      return true;
    }
    look_up.stage = Stage::store;
    answer.id.ticket = look_up.ticket;
    store->second->submit({answer, read.key, look_up.value.at, look_up.deadline()});
  }
  std::unique_lock lock(mutex_);
  const auto fetched = fetched_.extract(look_up.ticket);
  lock.unlock();
  if (fetched.empty()) return false;
  const Answer& answer = fetched.mapped().answers.front();
  finish(look_up, answer, fetched.mapped().bytes[answer.values]);
  return true;
}

void KeyLookups::finish(OpenLookup& look_up, Answer answer, std::string_view cells) const {
  const PendingRequest& pending = *look_up.pending;
  ValueInfo& value = look_up.value;
  const std::optional<Duration> max_age = pending.request.max_age;
  if (answer.status == Status::found && max_age && answer.as_of.finite() &&
      answer.as_of < value.at - *max_age) {
    answer.status = Status::stale;
    answer.has_values = false;
  }
  const bool sliced = topology_.features[look_up.feature].sliced;
  value.feature = topology_.plan.features[look_up.feature].name;
  value.key = display_key(key_without_slice(pending.read.key, sliced));
  value.slice = display_key(slice_of(pending.read.key, sliced));
  value.answer_json =
      answer_json(answer, answer.has_values ? values_json(topology_.features[look_up.feature], cells) : "");
  look_up.reply({.now = clock_.date(), .value = std::move(value)});
}

}  // namespace tidegate
