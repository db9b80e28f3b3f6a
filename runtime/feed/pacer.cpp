#include "runtime/feed/pacer.hpp"

#include <algorithm>

namespace tidegate {

Pacer::Pacer(const Topology& topology)
    : topology_(topology), sources_(topology.plan.sources.size()), elsewhere_(topology.plan.features.size()) {
  for (const FeaturePlan& feature : topology.plan.features) sources_[feature.source].has_features = true;
  for (const TriggerPlan& trigger : topology.plan.triggers) {
    Source& source = sources_[trigger.source];
    source.has_triggers = true;
    for (const NeedPlan& need : trigger.needs) source.lead = std::max(source.lead, need.shift);
  }
}

void Pacer::update(const RouterStatus& status) {
  held_ = status.held;
  most_open_count_ = 0;
  for (Source& source : sources_) source.open = source.watched = 0;
  for (std::size_t need = 0; need < status.needs.size(); ++need) {
    const NeedLoad& load = status.needs[need];
    Source& source = sources_[topology_.needs[need].source];
    source.open = std::max(source.open, load.open);
    source.watched += load.watched;
    if (load.open <= most_open_count_) continue;
    most_open_count_ = load.open;
    most_open_ = need;
  }
}

bool Pacer::may_read(const Lane& lane) const {
  const Source& source = sources_[lane.source];
  if (lane.dry || lane.paused || lane.throttled || lane.state.ended) return false;
  if (!source.has_triggers) return true;
  if (held_ >= topology_.plan.limits.held_triggers_hard) return false;
  // At the limit, more triggers are read only as the price of releasing others.
  return !is_at_limit() || source.watched > 0 || (source.open > 0 && source.open == most_open_count_);
}

std::optional<std::size_t> Pacer::stuck_need() const {
  if (held_ < topology_.plan.limits.held_triggers_hard || most_open_count_ == 0) return std::nullopt;
  return has_triggers(topology_.needs[most_open_].source) ? std::optional(most_open_) : std::nullopt;
}

EventTime Pacer::front(const Lane& lane) const {
  const Source& source = sources_[lane.source];
  if (source.has_triggers) return lane.greatest + source.lead;
  return source.has_features ? lane.watermark : lane.greatest;
}

Lane* Pacer::next(std::deque<Lane>& lanes) const {
  Lane* behind = nullptr;
  std::pair<EventTime, std::size_t> least;
  for (Lane& lane : lanes) {
    if (!may_read(lane)) continue;
    constexpr double far = 1e18;
    const double under_way = std::min(far, lane.pace * static_cast<double>(lane.bytes_under_way));
    const std::pair expected{front(lane) + Duration{static_cast<std::int64_t>(under_way)},
                             lane.bytes_under_way};
    if (behind != nullptr && expected >= least) continue;
    behind = &lane;
    least = expected;
  }
  // Until its first chunk is back, nobody knows how far a lane goes with each.
  return behind != nullptr && !behind->measured && behind->bytes_under_way > 0 ? nullptr : behind;
}

EventTime Pacer::oldest_unread(const std::deque<Lane>& lanes, std::size_t trigger) const {
  const TriggerPlan& plan = topology_.plan.triggers[trigger];
  EventTime least = EventTime::max();
  EventTime greatest = EventTime::min();
  bool has_lanes = false;
  for (const Lane& lane : lanes) {
    if (lane.source != plan.source) continue;
    has_lanes = true;
    greatest = std::max(greatest, lane.greatest);
    if (!lane.done) least = std::min(least, lane.greatest);
  }
  if (least == EventTime::max() && !(topology_.options.durable && has_lanes)) return least;
  // With state, a later run may find that the source has grown.
  return std::max(std::min(least, greatest) - plan.expire_after, topology_.options.from);
}

std::vector<EventTime> Pacer::read_horizons(const std::deque<Lane>& lanes, const RouterStatus& status) const {
  const Plan& plan = topology_.plan;
  std::vector<EventTime> horizons(plan.features.size(), EventTime::max());
  for (const Need& need : topology_.needs) {
    const EventTime oldest =
        std::min(oldest_unread(lanes, need.trigger), status.triggers[need.trigger].oldest);
    horizons[need.plan->feature] = std::min(horizons[need.plan->feature], oldest + need.reach());
  }
  return horizons;
}

std::vector<EventTime> Pacer::horizons(const std::deque<Lane>& lanes, const RouterStatus& status) const {
  const Plan& plan = topology_.plan;
  std::vector<EventTime> horizons = read_horizons(lanes, status);
  if (!topology_.options.durable && !keeps_history_) return horizons;
  for (std::size_t feature = 0; feature < horizons.size(); ++feature) {
    if (topology_.options.task) horizons[feature] = std::min(horizons[feature], elsewhere_[feature]);
    if (horizons[feature] != EventTime::max()) continue;
    horizons[feature] = EventTime::min();
    for (const Lane& lane : lanes) {
      if (lane.source != plan.features[feature].source) continue;
      horizons[feature] = std::max(horizons[feature], lane.greatest - unread_history);
    }
  }
  return horizons;
}

}  // namespace tidegate
