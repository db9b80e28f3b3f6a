#pragma once

#include <algorithm>

#include "base/struct_fields.hpp"
#include "base/time.hpp"

namespace tidegate {

/// The times from `from` to before `to`.
struct TimeSpan {
  EventTime from, to;
  TIDEGATE_FIELDS(from, to)

  static TimeSpan all() { return {EventTime::min(), EventTime::max()}; }
  bool empty() const { return from >= to; }
  bool contains(EventTime time) const { return from <= time && time < to; }
  bool overlaps(const TimeSpan& other) const { return std::max(from, other.from) < std::min(to, other.to); }
  /// Grows until it contains the time.
  void include(EventTime time) {
    const EventTime next = time + Duration{1};
    *this = empty() ? TimeSpan{time, next} : TimeSpan{std::min(from, time), std::max(to, next)};
  }
  bool operator==(const TimeSpan&) const = default;
};

}  // namespace tidegate
