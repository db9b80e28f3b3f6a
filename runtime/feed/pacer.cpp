#include "runtime/feed/pacer.hpp"

#include <algorithm>
#include "base/memory_budget.hpp"
#include "plan/derived_sources.hpp"
#include "plan/finalize_plan.hpp"

namespace tidegate {

Pacer::Pacer(const Topology& topology)
    : topology_(topology),
      sources_(topology.plan.sources.size()),
      remote_horizons_(topology.plan.features.size()) {
  const Plan& plan = topology.plan;
  open_.resize(topology.needs.size());
  for (std::size_t source = 0; source < sources_.size(); ++source)
    sources_[source].inputs = inputs_behind(plan, source);
  for (const FeaturePlan& feature : plan.features)
    sources_[root_source(plan, feature.source)].has_features = true;
  for (const auto& table : plan.finalize) {
    if (table->land) sources_[*table->land].has_features = true;
  }
  for (const TriggerPlan& trigger : plan.triggers) {
    feeds_.push_back(!sources_from(plan, feeds_.size()).empty());
    Source& source = sources_[root_source(plan, trigger.source)];
    source.has_triggers = true;
    for (const NeedPlan& need : trigger.needs) source.lead = std::max(source.lead, need.shift);
  }
}

void Pacer::update(const RouterStatus& status) {
  held_ = status.held;
  // Not every trigger can be parked.
  const auto& budget = topology_.options.memory;
  is_crowded_ = held_ > 0 && budget && budget->total(MemoryUse::held) > 2 * budget->share(MemoryUse::held);
  most_open_count_ = 0;
  for (Source& source : sources_) source.open = source.watched = 0;
  for (std::size_t need = 0; need < status.needs.size(); ++need) {
    const NeedLoad& load = status.needs[need];
    open_[need] = load.open;
    for (const std::size_t input : inputs_of(topology_.needs[need].source)) {
      sources_[input].open = std::max(sources_[input].open, load.open);
      sources_[input].watched += load.watched;
    }
    if (load.open <= most_open_count_) continue;
    most_open_count_ = load.open;
    most_open_ = need;
  }
}

bool Pacer::may_read(const InputPartition& partition) const {
  const Source& source = sources_[partition.source];
  if (partition.is_exhausted || partition.paused || partition.throttled || partition.state.ended)
    return false;
  if (!source.has_triggers) return true;
  if (held_ >= topology_.plan.limits.held_triggers_hard) return false;
  // At the limit, more triggers are read only as the price of releasing others.
  return !is_at_limit() || source.watched > 0 || (source.open > 0 && source.open == most_open_count_);
}

std::optional<std::size_t> Pacer::stuck_need() const {
  if (held_ < topology_.plan.limits.held_triggers_hard || most_open_count_ == 0) return std::nullopt;
  return awaits_only_triggers(topology_.needs[most_open_].source) ? std::optional(most_open_) : std::nullopt;
}

bool Pacer::awaits_only_triggers(std::size_t source) const {
  const auto& from = topology_.plan.sources[source].from;
  if (!from) return has_triggers(source);
  for (std::size_t need = 0; need < open_.size(); ++need) {
    const Need& wanted = topology_.needs[need];
    if (wanted.trigger == *from && open_[need] > 0 && !awaits_only_triggers(wanted.source)) return false;
  }
  return awaits_only_triggers(topology_.plan.triggers[*from].source);
}

EventTime Pacer::merge_time(const InputPartition& partition) const {
  const Source& source = sources_[partition.source];
  if (source.has_triggers) return std::min(partition.greatest, partition.redecided_until) + source.lead;
  return source.has_features ? partition.watermark : partition.greatest;
}

void Pacer::note(InputPartition& partition) {
  const EventTime reached = std::max(partition.greatest, partition.assumed_greatest);
  sources_[partition.source].reach.set(
      partition.number, {partition.done ? EventTime::max() : std::min(reached, partition.redecided_until),
                         reached, partition.greatest, true});
  queue_.erase({partition.queued_at, partition.source, partition.number});
  partition.queued_at = merge_time(partition);
  if (partition.reader && !partition.state.ended && !partition.is_resting)
    queue_.emplace(std::tuple(partition.queued_at, partition.source, partition.number), &partition);
}

InputPartition* Pacer::next() const {
  InputPartition* behind = nullptr;
  std::pair<EventTime, std::size_t> least;
  for (const auto& [place, queued] : queue_) {
    InputPartition& partition = *queued;
    if (behind != nullptr && std::pair(partition.queued_at, std::size_t{0}) >= least) break;
    if (partition.is_exhausted && partition.is_awaited) break;
    if (!may_read(partition)) continue;
    constexpr double far = 1e18;
    const double under_way =
        std::min(far, partition.time_per_byte * static_cast<double>(partition.bytes_in_flight));
    const std::pair expected{partition.queued_at + Duration{static_cast<std::int64_t>(under_way)},
                             partition.bytes_in_flight};
    if (behind != nullptr && expected >= least) continue;
    behind = &partition;
    least = expected;
  }
  // Until its first chunk is back, it is unknown how much event time a partition's chunks span.
  return behind != nullptr && !behind->measured && behind->bytes_in_flight > 0 ? nullptr : behind;
}

EventTime Pacer::oldest_unread(std::size_t trigger) const {
  const TriggerPlan& plan = topology_.plan.triggers[trigger];
  const Reach& reach = sources_[plan.source].reach.all();
  if (reach.least == EventTime::max() && !(topology_.options.durable && reach.has_partitions))
    return reach.least;
  // With state, a later run may find that the source has grown.
  const EventTime oldest = std::min(reach.least, reach.assumed) - plan.expire_after;
  return feeds_[trigger] ? oldest : std::max(oldest, topology_.options.from);
}

std::vector<EventTime> Pacer::read_horizons(const RouterStatus& status) const {
  const Plan& plan = topology_.plan;
  std::vector<EventTime> horizons(plan.features.size(), EventTime::max());
  for (const Need& need : topology_.needs) {
    const EventTime oldest = std::min(oldest_unread(need.trigger), status.triggers[need.trigger].oldest);
    horizons[need.plan->feature] = std::min(horizons[need.plan->feature], oldest + need.oldest_read_offset());
  }
  return horizons;
}

std::vector<EventTime> Pacer::horizons(const RouterStatus& status) const {
  const Plan& plan = topology_.plan;
  std::vector<EventTime> horizons = read_horizons(status);
  const bool keeps_unread = topology_.options.durable || keeps_history_;
  for (std::size_t feature = 0; keeps_unread && feature < horizons.size(); ++feature) {
    if (topology_.options.task) horizons[feature] = std::min(horizons[feature], remote_horizons_[feature]);
    if (horizons[feature] != EventTime::max()) continue;
    horizons[feature] =
        sources_[root_source(plan, plan.features[feature].source)].reach.all().greatest - unread_history;
  }
  for (const RowSet& rows : topology_.row_sets) {
    EventTime least = EventTime::max();
    for (const std::size_t feature : rows.features) least = std::min(least, horizons[feature]);
    for (const std::size_t feature : rows.features) horizons[feature] = least;
  }
  return horizons;
}

}  // namespace tidegate
