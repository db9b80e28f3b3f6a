#include "plan/tumble.hpp"

#include <absl/time/time.h>

#include <chrono>
#include <map>
#include <string>

#include "base/calendar_text.hpp"
#include "base/failure.hpp"

namespace tidegate {
namespace {

/// Abseil takes a lock for each look-up, so every thread remembers its own.
absl::TimeZone tumble_zone(const std::string& name) {
  thread_local std::map<std::string, absl::TimeZone> known;
  if (const auto found = known.find(name); found != known.end()) return found->second;
  absl::TimeZone zone;
  if (const std::optional<int> offset = read_utc_offset(name)) {
    zone = absl::FixedTimeZone(*offset);
  } else if (!absl::LoadTimeZone(name, &zone)) {
    throw Failure("`" + name + "` is not a known time zone");
  }
  return known[name] = zone;
}

Duration offset_at(absl::TimeZone zone, EventTime time) {
  return std::chrono::seconds{zone.At(absl::FromUnixNanos(time.nanos)).offset};
}

/// When the zone's clocks first show this reading, or jump past it.
EventTime first_showing(absl::TimeZone zone, EventTime reading) {
  if (!reading.finite()) return reading;
  const absl::Time in_utc = absl::FromUnixNanos(reading.nanos);
  const absl::TimeZone::CivilInfo civil = absl::UTCTimeZone().At(in_utc);
  const absl::TimeZone::TimeInfo found = zone.At(civil.cs);
  const bool is_skipped = found.kind == absl::TimeZone::TimeInfo::SKIPPED;
  return {absl::ToUnixNanos(is_skipped ? found.trans : found.pre + civil.subsecond)};
}

}  // namespace

EventTime clock_reading(const std::string& zone_name, EventTime time) {
  return zone_name.empty() || !time.finite() ? time : time + offset_at(tumble_zone(zone_name), time);
}

EventTime time_of_reading(const std::string& zone_name, EventTime reading) {
  return zone_name.empty() ? reading : first_showing(tumble_zone(zone_name), reading);
}

TumblingWindow tumbling_window(const FeaturePlan& feature, EventTime time) {
  return window_in_zone(feature.tumble.value_or(forever), feature.time_zone, time, /*splits_repeats=*/true);
}

TumblingWindow window_in_zone(Duration size, const std::string& zone_name, EventTime time,
                              bool splits_repeats) {
  if (zone_name.empty() || !time.finite()) {
    const EventTime start = window_start(time, size);
    return {start, start + size};
  }
  const absl::TimeZone zone = tumble_zone(zone_name);
  const Duration offset = offset_at(zone, time);
  EventTime reading = window_start(time + offset, size);
  // Where the clocks change by whole short windows, an hour that they repeat has windows of its own.
  const auto is_in_step = [&](Duration away) {
    return (offset_at(zone, time + away) - offset) % size == Duration{0};
  };
  constexpr Duration day = std::chrono::hours{24};
  if (!reading.finite() ||
      (splits_repeats && size <= std::chrono::hours{1} && is_in_step(-day) && is_in_step(day)))
    return {reading - offset, reading - offset + size};
  TumblingWindow window{.end = first_showing(zone, reading)};
  // Clocks that were put back may have shown a later multiple already.
  while (window.end <= time) {
    reading = reading + size;
    window = {window.end, first_showing(zone, reading)};
  }
  return window;
}

}  // namespace tidegate
