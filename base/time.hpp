#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>

namespace tidegate {

using Duration = std::chrono::nanoseconds;

/// The duration that a pipeline writes as `never`.
inline constexpr Duration forever = Duration::max();

/// A point in time, in nanoseconds since 1970. `min` and `max` stand for minus and plus infinity: adding to
/// them changes nothing, and arithmetic saturates at them. The default is minus infinity.
template <class Tag>
struct Instant {
  std::int64_t nanos = std::numeric_limits<std::int64_t>::min();

  static constexpr Instant min() { return {std::numeric_limits<std::int64_t>::min()}; }
  static constexpr Instant max() { return {std::numeric_limits<std::int64_t>::max()}; }
  constexpr bool finite() const { return *this != min() && *this != max(); }

  friend constexpr auto operator<=>(const Instant&, const Instant&) = default;

  friend constexpr Instant operator+(Instant at, Duration span) {
    if (!at.finite()) return at;
    if (span == forever) return max();
    if (span == -forever) return min();
    std::int64_t sum = 0;
    if (__builtin_add_overflow(at.nanos, span.count(), &sum)) return span.count() > 0 ? max() : min();
    return {sum};
  }
  friend constexpr Instant operator-(Instant at, Duration span) { return at + -span; }
  friend constexpr Duration operator-(Instant later, Instant earlier) {
    std::int64_t span = 0;
    if (__builtin_sub_overflow(later.nanos, earlier.nanos, &span))
      return later > earlier ? forever : -forever;
    return Duration{span};
  }
};

/// Event time: when something happened, according to its record.
using EventTime = Instant<struct EventTimeTag>;
/// Processing time: when something reached tidegate, by the wall clock or a virtual one.
using ArrivalTime = Instant<struct ArrivalTimeTag>;

/// A record's place in its partition: a line number from 1, or an offset. The records of a source's
/// `history` come before those, at negative positions.
struct Position {
  /// It comes before every record. It is stored and shown as -1, which no record has.
  static constexpr std::int64_t none = -10'000'000'000'000;

  std::int64_t value = none;

  std::int64_t shown() const { return value == none ? -1 : value; }
  friend constexpr auto operator<=>(const Position&, const Position&) = default;
};

/// The position of the mark that follows a source's `history`.
inline constexpr Position history_end{-2};

/// A source's `time_unit`, `time_format` and `time_zone`. What is not set is inferred from each time's text.
struct TimeRules {
  std::optional<Duration> unit;
  std::string format;
  std::string zone;
};

}  // namespace tidegate
