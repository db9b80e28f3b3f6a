#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <span>

#include "messages/rows.hpp"
#include "plan/topology.hpp"
#include "plan/tumble.hpp"
#include "storage/aggregate/log_point.hpp"

namespace tidegate {

/// The rows that a read sees.
struct View {
  EventTime first;       ///< Older rows have left the window, or outlived their `ttl`.
  EventTime last;        ///< The table is read as it stood at this time.
  EventTime visible_by;  ///< Infinite for a read that takes all records read so far.
  /// For a correction: in each partition, the rows up to this position count however late they were.
  std::span<const Position> late_through;
  /// A trigger has come after the rows up to this position in its own partition, so it sees the late ones
  /// too.
  std::uint32_t own_partition = 0;
  Position own_position;
  /// Unless it is `instant`, the rows of the time `last` end at that position, or just before it.
  Upto upto = Upto::instant;

  bool has_own_log() const { return own_position != Position{}; }
  /// No row after this point is seen.
  LogPoint last_point() const {
    if (upto == Upto::instant)
      return {last, std::numeric_limits<std::uint32_t>::max(), {std::numeric_limits<std::int64_t>::max()}};
    return {last, own_partition, {own_position.value - (upto == Upto::previous ? 1 : 0)}};
  }
  bool reaches(const Stamp& stamp) const {
    return stamp.time < last ||
           (stamp.time == last && (upto == Upto::instant || LogPoint::of(stamp) <= last_point()));
  }
  bool sees(const Stamp& stamp) const {
    return reaches(stamp) &&
           (stamp.visible <= visible_by ||
            (has_own_log() && stamp.partition == own_partition && stamp.position <= own_position) ||
            (stamp.partition < late_through.size() && stamp.position <= late_through[stamp.partition]));
  }
};

/// The oldest view that will still be read.
struct Horizon {
  View common;
  /// Set where a key may be read at an older view than the common one.
  std::function<View(std::string_view key)> by_key;

  View of(std::string_view key) const { return by_key ? by_key(key) : common; }
};

/// How much older than the read time a row can be and still count, leaving a `tumble` aside.
inline Duration reach_of(const FeaturePlan& feature) {
  return std::min(feature.window ? *feature.window - Duration{1} : forever, feature.ttl.value_or(forever));
}

/// The view of a `complete` read. It is final once the watermark is past its `last`.
inline View view_at(const FeaturePlan& feature, EventTime read_time) {
  constexpr Duration tick{1};
  View view{EventTime::min(), read_time, read_time};
  if (feature.tumble) {
    const EventTime end = tumbling_window(feature, read_time).start;
    view = {start_of_window_until(feature, end), end - tick, end - tick};
  } else if (feature.window) {
    view.first = read_time - *feature.window + tick;
  }
  if (feature.ttl) view.first = std::max(view.first, read_time - *feature.ttl);
  return view;
}

/// The oldest rows that any feature of a row set can still need, if none is read before this time.
inline View oldest_view(const Plan& plan, const RowSet& rows, EventTime read_time) {
  View oldest{EventTime::max(), EventTime::max(), EventTime::max()};
  for (const std::size_t feature : rows.features) {
    const View view = view_at(plan.features[feature], read_time);
    oldest = {std::min(oldest.first, view.first), std::min(oldest.last, view.last),
              std::min(oldest.visible_by, view.visible_by)};
  }
  return oldest;
}

/// Whether a feature's rows stop counting as time passes.
inline bool forgets(const FeaturePlan& feature) {
  return feature.window || feature.tumble || feature.ttl;
}

}  // namespace tidegate
