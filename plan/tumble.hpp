#pragma once

#include <cstdint>

#include "plan/plan.hpp"

namespace tidegate {

/// The start of the span of this size that holds `time`, where spans are counted from 1970.
inline EventTime window_start(EventTime time, Duration size) {
  if (!time.finite()) return time;
  const std::int64_t into = time.nanos % size.count();
  return time - Duration{into < 0 ? into + size.count() : into};
}

/// One window of a `tumble`. It holds its start and not its end.
struct TumblingWindow {
  EventTime start;
  EventTime end;
};

/// The window that holds `time`, of a feature that has a `tumble`. Windows start when the clocks of its
/// `time_zone` reach a multiple of their length, so a day may have 23 or 25 hours. An infinite time gives
/// itself for both.
TumblingWindow tumbling_window(const FeaturePlan& feature, EventTime time);

/// The same for any length and zone, which may be empty. Unless `splits_repeats`, the readings that clocks
/// show twice belong to one window, so that no two windows start at the same reading.
TumblingWindow window_in_zone(Duration size, const std::string& zone_name, EventTime time,
                              bool splits_repeats);

/// What the zone's clocks show at this time, as if it were in UTC.
EventTime clock_reading(const std::string& zone_name, EventTime time);

/// When the zone's clocks first show this reading, or jump past it.
EventTime time_of_reading(const std::string& zone_name, EventTime reading);

/// The start of the window that has this end.
inline EventTime start_of_window_until(const FeaturePlan& feature, EventTime end) {
  return tumbling_window(feature, end - Duration{1}).start;
}

}  // namespace tidegate
