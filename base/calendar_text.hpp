#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Parsing of dates and times of day. It allocates nothing, and rejects dates that do not exist.
namespace tidegate {

/// A date and time of day as they were written, before any time zone is applied.
struct CivilTime {
  std::int64_t seconds = 0;   ///< Since 1970-01-01 00:00 in the same local time.
  int nanos = 0;              ///< Digits beyond the ninth are dropped.
  std::optional<int> offset;  ///< Seconds east of UTC, if the text says.
};

/// Reads an ISO 8601 or RFC 3339 calendar date, with or without a time of day.
std::optional<CivilTime> read_iso_time(std::string_view text);

/// Reads `Z`, `UTC`, `+02`, `+0200`, `+02:00` or `UTC+02:00`, as seconds east of UTC.
std::optional<int> read_utc_offset(std::string_view text);

/// A strftime pattern, for parsing. Abseil's ParseTime would allocate for each record, and silently ignores
/// `%j` and `%Z`.
class TimePattern {
 public:
  /// Throws std::invalid_argument if it has an unknown directive, or does not give a whole date.
  explicit TimePattern(std::string_view format);

  std::optional<CivilTime> read(std::string_view text) const;

  /// Whether the text has the form of the pattern, even if its date does not exist.
  bool fits(std::string_view text) const;

 private:
  std::string steps_;  ///< The pattern, with shorthands such as `%F` spelled out.
};

}  // namespace tidegate
