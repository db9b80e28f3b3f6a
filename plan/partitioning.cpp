#include "plan/partitioning.hpp"

#include <absl/strings/str_replace.h>

#include "base/time_text.hpp"
#include "plan/tumble.hpp"

namespace tidegate {

std::optional<Partitioning> Partitioning::parse(std::string_view text) {
  const std::size_t mark = text.find('@');
  const std::optional<Duration> length = parse_duration(text.substr(0, mark));
  if (!length || *length <= Duration{0} || *length > std::chrono::days{1}) return std::nullopt;
  return Partitioning{*length, mark == std::string_view::npos ? "" : std::string(text.substr(mark + 1))};
}

std::string Partitioning::text() const {
  return format_duration(length) + (zone.empty() ? "" : '@' + zone);
}

TimeSpan Partitioning::span(EventTime time) const {
  const TumblingWindow window = window_in_zone(length, zone, time, /*splits_repeats=*/false);
  return {window.start, window.end};
}

std::string Partitioning::name(EventTime start) const {
  using namespace std::chrono_literals;
  const std::string time = format_time(window_start(clock_reading(zone, start), length));
  const std::size_t clock = time.find('T') + 1;
  std::string name = "date=" + time.substr(0, clock - 1);
  if (length < 24h) name.append("/hour=").append(time, clock, 2);
  if (length % 1h != 0s) name.append("/minute=").append(time, clock + 3, 2);
  if (length % 1min != 0s) name.append("/second=").append(time, clock + 6, 2);
  return name;
}

std::optional<EventTime> Partitioning::start_of_named(std::string_view partition) const {
  std::string reading = absl::StrReplaceAll(
      std::string(partition), {{"date=", ""}, {"/hour=", "T"}, {"/minute=", ":"}, {"/second=", ":"}});
  constexpr std::string_view midnight = "0000-00-00T00:00:00Z";
  reading.append(midnight.substr(std::min(reading.size(), midnight.size())));
  const std::optional<EventTime> shown = TimeReader({}).read(reading);
  if (!shown || !partitioned_times.contains(*shown)) return std::nullopt;
  const EventTime first = start(time_of_reading(zone, *shown));
  return name(first) == partition ? std::optional(first) : std::nullopt;
}

}  // namespace tidegate
