#include <absl/time/time.h>

#include "base/calendar_text.hpp"
#include "base/zone_names.hpp"
#include "plan/expression/functions.hpp"

namespace tidegate::sql {
namespace {

/// DuckDB divides microseconds, which can round otherwise than nanoseconds do.
Scalar epoch_seconds(Call& call) {
  const WideInteger micros = call[0].integer / 1000;
  return Scalar::of_real((static_cast<double>(micros) + static_cast<double>(call[0].integer % 1000) / 1e3) /
                         1e6);
}

std::any prepare_zone(Call& call) {
  if (call.size() == 1) return absl::UTCTimeZone();
  if (const std::optional<int> offset = read_utc_offset(call[1].text)) return absl::FixedTimeZone(*offset);
  const std::optional<absl::TimeZone> zone = find_zone(call[1].text);
  if (!zone) call.refuse(1, "is not a known time zone, such as 'Europe/Paris' or '+02:00'");
  return zone.value_or(absl::UTCTimeZone());
}

constexpr std::int64_t seconds_of_hour = 3600;
constexpr std::int64_t seconds_of_day = 24 * seconds_of_hour;

/// By the zone's clocks, since the start of a Monday.
std::int64_t seconds_of_week(const Call& call) {
  constexpr std::int64_t week = 7 * seconds_of_day;
  constexpr std::int64_t first_thursday = 3 * seconds_of_day;
  const std::int64_t seconds = seconds_of(call[0]);
  const int offset =
      call.size() == 1
          ? 0
          : std::any_cast<absl::TimeZone>(*call.prepared).At(absl::FromUnixSeconds(seconds)).offset;
  return (seconds % week + week + offset + first_thursday) % week;
}

Scalar hour_of_day(Call& call) {
  return Scalar::of_integer(seconds_of_week(call) % seconds_of_day / seconds_of_hour);
}

Scalar day_of_week(Call& call) {
  return Scalar::of_integer(seconds_of_week(call) / seconds_of_day + 1);
}

}  // namespace

Functions time_functions() {
  using enum Type;
  return {
      {"epoch", {time}, number, epoch_seconds},
      {"hour", {time, text}, number, hour_of_day, 0, 1, prepare_zone},
      {"isodow", {time, text}, number, day_of_week, 0, 1, prepare_zone},
  };
}

}  // namespace tidegate::sql
