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

/// The start of the window that has this end.
inline EventTime start_of_window_until(const FeaturePlan& feature, EventTime end) {
  return tumbling_window(feature, end - Duration{1}).start;
}

}  // namespace tidegate
