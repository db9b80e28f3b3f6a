#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"

namespace tidegate {

/// Parses a source's times by its settings. Immutable, so threads may share one.
class TimeReader {
 public:
  /// Throws std::invalid_argument if the zone is unknown or the format cannot be used.
  explicit TimeReader(TimeRules rules);

  /// Reads a JSON number, or the contents of a string. The result is finite. Allocates nothing.
  std::optional<EventTime> read(std::string_view text) const {
    const EventTime time = read_or_min(text);
    return time == EventTime::min() ? std::nullopt : std::optional(time);
  }

  /// The same with minus infinity for none, for the loop over records: GCC copies an optional through memory.
  EventTime read_or_min(std::string_view text) const;

  /// Says why `read` rejected this text, and names the setting that would help.
  std::string explain(std::string_view text) const;

 private:
  struct Calendar;

  TimeRules rules_;
  std::shared_ptr<const Calendar> calendar_;
};

inline constexpr std::size_t max_time_length = 30;

/// Writes a finite time as RFC 3339 in UTC with 0, 3, 6 or 9 decimals, and returns the end.
char* write_time(char* out, EventTime time);
std::string format_time(EventTime time);

/// Reads `250ms`, `1.5s`, `1h30m`, `7d` or `-1ns`.
std::optional<Duration> parse_duration(std::string_view text);
/// The inverse of `parse_duration`, and `never` for `forever`.
std::string format_duration(Duration span);

}  // namespace tidegate
