#pragma once

#include <array>
#include <cstdint>

#include "base/time.hpp"

namespace tidegate {

/// Reads the integers that `TimeReader` takes for plain counts of a unit, without writing their digits.
class TimeCounts {
 public:
  explicit TimeCounts(const TimeRules& rules);

  /// Minus infinity for any other integer, which may yet be a time for `TimeReader`.
  [[gnu::always_inline]] EventTime read_or_min(std::int64_t count) const {
    for (const Range& range : ranges_) {
      if (count >= range.least && count < range.end) return {count * range.unit};
    }
    return EventTime::min();
  }

 private:
  struct Range {
    std::int64_t least = 0;
    std::int64_t end = 0;
    std::int64_t unit = 1;  ///< In nanoseconds.
  };

  std::array<Range, 4> ranges_;
};

}  // namespace tidegate
