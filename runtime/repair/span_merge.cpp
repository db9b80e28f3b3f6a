#include "runtime/repair/span_merge.hpp"

#include <algorithm>
#include <set>

#include "plan/tumble.hpp"
#include "storage/aggregate/aggregator.hpp"

namespace tidegate {

SpanMerge::SpanMerge(const RepairScope& scope, std::size_t index, TimeSpan span, const PackedRows& live,
                     EventTime dropped_before, EventTime published)
    : scope_(scope),
      rows_(scope.rows(index)),
      span_(span),
      live_(live),
      published_(published),
      is_pruned_(dropped_before > span.from),
      before_(scope.blank_view(index)),
      after_(scope.blank_view(index)) {
  bool forgets_all = true;
  for (std::size_t number = 0; number < scope.features.size(); ++number) {
    const FeaturePlan& feature = scope.feature(number);
    if (scope.rows_of(number) != index) continue;
    forgets_all &= forgets(feature);
    if (!feature.tumble || !feature.publish || feature.publish->store) continue;
    tumbles_.push_back(number);
    const TumblingWindow first = tumbling_window(feature, span.from);
    if (first.end > published) continue;
    windows_ = {
        std::min(windows_.from, first.start),
        std::max(windows_.to, tumbling_window(feature, std::min(span.to, published) - Duration{1}).end)};
    has_pruned_windows_ |= dropped_before > first.end;
  }
  // Rows that have left every window do not come back.
  if (forgets_all && rows_.layout.shape == HistoryShape::window) is_pruned_ = false;
  if (!is_pruned_ || rows_.layout.shape == HistoryShape::window) return;
  live.for_each([&](const RowView& row) {
    if (span.contains(row.stamp.time) && is_standing(row.stamp) && scope.topology.has_key(row.hash))
      emptied_.emplace(entity_of(row));
  });
}

bool SpanMerge::has_versions() const {
  return rows_.layout.shape == HistoryShape::latest || rows_.layout.shape == HistoryShape::table;
}

std::string_view SpanMerge::entity_of(const RowView& row) const {
  return rows_.layout.shape == HistoryShape::table ? row.identity : row.key;
}

EventTime SpanMerge::needs_log_until() const {
  return is_pruned_ ? EventTime::max() : has_pruned_windows_ ? windows_.to : EventTime::min();
}

void SpanMerge::use_whole_log(SliceView& staged, EventTime horizon) {
  is_from_log_ = is_pruned_;
  emptied_.clear();
  if (is_from_log_) staged.set_horizon(horizon);
}

void SpanMerge::add_exported(const RowView& row, SliceView& staged) {
  is_from_log_ ? staged.add(row) : exported_.add(row);
  emptied_.erase(entity_of(row));
  if (windows_.contains(row.stamp.time)) after_.add(row);
}

void SpanMerge::add_logged(const RowView& row, SliceView& staged) {
  const bool stays = !span_.contains(row.stamp.time);
  if (has_pruned_windows_ && windows_.contains(row.stamp.time)) {
    before_.add(row);
    if (stays) after_.add(row);
  }
  // A version that the live rows have too counts once.
  if (!stays || !(is_from_log_ || (is_pruned_ && has_versions()))) return;
  staged.add(row);
  emptied_.erase(entity_of(row));
}

/// The keys whose rows in the span may be folded with others.
TextSet SpanMerge::find_unmergeable() const {
  TextSet keys;
  live_.for_each([&](const RowView& row) {
    if (is_from_log_ || row.stamp.op != Op::folded) return;
    Summary folded(rows_.columns);
    Unpacker in(row.payload);
    folded.unpack(in);
    if (folded.newest >= span_.from) keys.emplace(row.key);
  });
  return keys;
}

AggregateHazards SpanMerge::finish(SliceView& staged, SpanEffects& effects) {
  const TextSet unmergeable = find_unmergeable();
  std::exchange(exported_, {}).for_each([&](const RowView& row) {
    if (!unmergeable.contains(row.key)) staged.add(row);
  });
  PackedRows staying, before, after;
  live_.for_each([&](const RowView& row) {
    const bool is_truncation = row.stamp.op == Op::truncate;
    const bool stays = is_truncation || row.stamp.op == Op::folded || !span_.contains(row.stamp.time);
    if (is_truncation || (!is_from_log_ && (stays || unmergeable.contains(row.key)))) staying.add(row);
    if (stays) emptied_.erase(entity_of(row));
    if (!is_truncation &&
        (has_pruned_windows_ || row.stamp.op == Op::folded || !windows_.contains(row.stamp.time)))
      return;
    before.add(row);
    if (stays) after.add(row);
  });
  for (const auto& [view, rows] : {std::pair{&staged, &staying}, {&before_, &before}, {&after_, &after}}) {
    view->finish_adding();
    view->add_saved(*rows);
  }
  for (const std::size_t feature : tumbles_) find_revisions(feature, effects);
  return {.unmergeable_keys = unmergeable.size(), .emptied_keys = emptied_.size()};
}

void SpanMerge::find_revisions(std::size_t feature, SpanEffects& effects) const {
  const FeaturePlan& plan = scope_.feature(feature);
  if (tumbling_window(plan, span_.to - Duration{1}).end > published_)
    effects.open_window_end =
        std::min(effects.open_window_end, tumbling_window(plan, std::max(span_.from, published_)).end);
  std::set<std::pair<EventTime, std::string>> touched;
  for (const SliceView* view : {&before_, &after_}) {
    view->save().for_each([&](const RowView& row) {
      if (row.stamp.op != Op::truncate && span_.contains(row.stamp.time) && scope_.topology.has_key(row.hash))
        touched.emplace(tumbling_window(plan, row.stamp.time).end, row.key);
    });
  }
  for (const auto& window : touched) {
    const auto value_in = [&](const SliceView& view) {
      const auto& [end, key] = window;
      Bytes values;
      return std::string(
          view.history_of(key)
                  .read_json(scope_.features[feature], hash_text(key), key, view_at(plan, end), values)
                  .finite()
              ? values.view()
              : "");
    };
    if (window.first > published_) break;
    RevisedWindow revised{feature, window.second, window.first, value_in(before_), value_in(after_)};
    if (revised.before != revised.after) effects.windows.push_back(std::move(revised));
  }
}

}  // namespace tidegate
