#include "runtime/finalize/table_sources.hpp"

#include <algorithm>
#include <utility>

#include "messages/outputs.hpp"
#include "plan/destinations.hpp"
#include "plan/tumble.hpp"
#include "runtime/feed/environment.hpp"
#include "runtime/feed/feeder.hpp"
#include "runtime/finalize/line_times.hpp"
#include "runtime/finalize/source_watermarks.hpp"

namespace tidegate {

CutContext CutContext::of(const Environment& environment, std::uint64_t checkpoint) {
  CutContext context{checkpoint, {environment.clock.date().nanos}};
  if (!environment.simulated) context.wall_clock = {WallClock::system_date().nanos};
  return context;
}

TableSources::TableSources(const Topology& topology, const FinalizePlan& plan, Settled settled)
    : topology_(topology),
      plan_(plan),
      settled_(std::move(settled)),
      sources_(sources_behind(topology.plan, plan)),
      was_isolated_(topology.options.durable) {}

bool TableSources::is_feature() const {
  return plan_.output >= output::first_feature;
}

bool TableSources::goes_by_least() const {
  return plan_.is_written() && plan_.rules.strategy == Strategy::watermark;
}

std::string TableSources::name_of(std::size_t source, const std::string& slice) const {
  return plan_.output ? slice_behind(topology_.plan, *plan_.output, source, slice) : slice;
}

bool TableSources::check_withheld(const CutContext& context) {
  // What a repair held back is published only after the checkpoint that ends the isolation.
  return is_feature() && (std::exchange(was_isolated_, context.is_isolated) || context.is_isolated);
}

bool TableSources::declare_watermarks(FinalizationRule& rule, const Feeder& feeder, EventTime now,
                                      const Notifications* notifications) {
  const Plan& plan = topology_.plan;
  const bool all_ended = std::ranges::all_of(
      sources_, [&](std::size_t source) { return feeder.sources()[source].progress.ended(); });
  EventTime common = EventTime::max();
  slices_.clear();
  for (const std::size_t source : sources_) {
    SourceWatermarks watermarks(feeder, plan.sources[source], source);
    watermarks.by_rows =
        std::max(watermarks.by_rows, remote.newest_row - plan.sources[source].out_of_order.value_or(forever));
    if (plan.sources[source].slice.empty()) watermarks.slices[""] = watermarks.common;
    if (remote.published) watermarks.limit_to(*remote.published);
    const bool steps_aside = watermarks.ended && !all_ended;
    if (goes_by_least()) {
      if (steps_aside) continue;
      if (!plan_.rules.slices.empty()) watermarks.keep_only(plan_.rules.slices);
      const std::size_t before = slices_.size();
      for (const auto& [slice, watermark] : watermarks.slices) {
        if (!rule.retired().contains(name_of(source, slice)))
          slices_.push_back({name_of(source, slice), watermark});
      }
      if (watermarks.slices.empty() || (slices_.size() == before && sources_.size() == 1))
        common = std::min(common, watermarks.common);
      continue;
    }
    const auto trusted = [&](EventTime watermark) {
      if (steps_aside) return now;
      if (plan_.rules.strategy == Strategy::statistics) watermark = watermarks.heartbeat(watermark);
      return notifications != nullptr ? notifications->plausible_watermark(watermark, now) : watermark;
    };
    common = std::min(common, trusted(watermarks.common));
    for (const auto& [slice, watermark] : watermarks.slices)
      rule.declare_watermark(name_of(source, slice), trusted(watermark));
  }
  for (const SliceWatermark& slice : slices_) common = std::min(common, slice.watermark);
  if (common.finite()) rule.declare_watermark(std::nullopt, common);
  return all_ended;
}

std::vector<SliceWatermark> TableSources::slices(const FinalizationRule& rule) const {
  return goes_by_least() ? slices_ : rule.slices();
}

/// A source that is read again for a new feature keeps its old watermarks, although the feature is still far
/// behind them.
bool TableSources::is_rebuilding(const Feeder& feeder) const {
  const std::vector<Position>& settled = settled_[sources_.front()];
  return std::ranges::any_of(
      feeder.sources()[sources_.front()].progress.partitions(), [&](const Progress& at) {
        return !at.reader.ended && at.partition < settled.size() && at.position < settled[at.partition];
      });
}

EventTime TableSources::oldest_held(const Feeder& feeder) const {
  if (!plan_.output || is_feature()) return EventTime::max();
  EventTime oldest = remote.oldest_held;
  const std::vector<TriggerLoad>& loads = feeder.status().triggers;
  for (std::size_t trigger = 0; trigger < loads.size(); ++trigger) {
    if (plan_.output == output::decisions || topology_.plan.triggers[trigger].divert_degraded)
      oldest = std::min(oldest, loads[trigger].oldest);
  }
  return oldest;
}

EventTime TableSources::newest_record(const Feeder& feeder) const {
  EventTime newest = remote.newest_row;
  for (const InputPartition& partition : feeder.partitions()) {
    if (std::ranges::count(sources_, partition.source) > 0) newest = std::max(newest, partition.greatest);
  }
  return newest;
}

EventTime TableSources::trimmed_before(const Feeder& feeder, bool has_watermark) const {
  EventTime time;
  for (const std::size_t source : sources_) {
    const SourcePlan& settings = topology_.plan.sources[source];
    time = std::max(time, settings.complete_from);
    if (settings.accepts_start || settings.complete_from.finite()) continue;
    for (const Progress& at : feeder.sources()[source].progress.partitions()) {
      // If the table has a watermark, the start of the log was read before it was trimmed.
      const bool matters = at.extent.gap == LogGap::unread || !has_watermark;
      if (matters && at.extent.complete_from.finite()) time = std::max(time, at.extent.complete_from);
    }
  }
  return time;
}

EventTime TableSources::end_of_rows(const Feeder& feeder, const std::set<EventTime>& with_data) const {
  // A row whose `column` is ahead of every record does not show that the partitions before it are complete.
  const auto past = plan_.column.empty()
                        ? with_data.end()
                        : with_data.upper_bound(plan_.rules.limit_for(newest_record(feeder)));
  if (past == with_data.begin()) return EventTime::min();
  EventTime last = plan_.partition.end(*std::prev(past)) - Duration{1};
  if (is_feature() && tumble_of(topology_.plan, *plan_.output) != nullptr)
    last = tumbling_window(*tumble_of(topology_.plan, *plan_.output), last).end - Duration{1};
  return plan_.partition.end(last);
}

EventTime TableSources::end_of_input(const Feeder& feeder, const std::set<EventTime>& with_data) const {
  EventTime end = std::max(plan_.partition.end(newest_record(feeder)), end_of_rows(feeder, with_data));
  for (const std::size_t source : sources_)
    end = std::max(end, SourceWatermarks(feeder, topology_.plan.sources[source], source).least());
  return end;
}

EventTime TableSources::allowed(const FinalizationRule& rule, const Feeder& feeder, EventTime end_of_rows,
                                EventTime wall_clock) const {
  if (is_feature() && is_rebuilding(feeder)) return rule.watermark();
  const EventTime unwritten =
      is_feature() ? EventTime::max() : std::min(topology_.options.to, oldest_held(feeder));
  const FeaturePlan* tumble = tumble_of(topology_.plan, plan_.output.value_or(output::decisions));
  // A window belongs to the partition of its start, but is written only at its end.
  const auto closed_by = [&](EventTime time) {
    return tumble != nullptr ? tumbling_window(*tumble, time).start : time;
  };
  const EventTime reached =
      std::max(closed_by(rule.allowed(unwritten)), std::min(end_of_rows, unwritten - plan_.rules.margin));
  return std::min(reached, closed_by(plan_.rules.limit_for(wall_clock)));
}

WrittenPositions TableSources::written_positions(const Feeder& feeder) const {
  WrittenPositions written{oldest_held(feeder), {}};
  for (const std::size_t source : sources_) {
    std::vector<Position>& last = written.positions[topology_.plan.sources[source].name] = settled_[source];
    for (const Progress& at : feeder.sources()[source].progress.partitions()) {
      last.resize(std::max(last.size(), at.partition + 1));
      last[at.partition] = std::max(last[at.partition], at.position);
    }
  }
  return written;
}

EventTime first_row_time(const Topology& topology, const FinalizePlan& plan) {
  if (!plan.is_written() || plan.output >= output::first_feature) return EventTime::min();
  EventTime from = topology.options.from;
  for (const TriggerPlan& trigger : topology.plan.triggers) {
    if (plan.land || !trigger.has_output) continue;
    from = std::max(from, trigger.start);
    if (topology.options.is_live) from = std::max(from, topology.plan.sources[trigger.source].history.until);
  }
  return from;
}

EventTime reach_of_rows_before(const FinalizePlan& plan, EventTime time) {
  const Duration ahead = plan.column.empty() ? Duration{0} : plan.rules.max_ahead.value_or(Duration{0});
  return ahead == forever ? time : time + ahead;
}

}  // namespace tidegate
