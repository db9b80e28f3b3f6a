#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/time.hpp"

namespace tidegate {

/// How often something happened over the last few seconds.
class Rate {
 public:
  void add(ArrivalTime now, std::uint64_t count) {
    const std::int64_t second = now.nanos / nanos_per_second;
    Second& slot = seconds_[static_cast<std::size_t>(second) % seconds_.size()];
    if (slot.number != second) slot = {second, 0};
    slot.count += count;
  }

  double per_second(ArrivalTime now, ArrivalTime started) const {
    const std::int64_t first = now.nanos / nanos_per_second - static_cast<std::int64_t>(seconds_.size()) + 1;
    std::uint64_t count = 0;
    for (const Second& slot : seconds_) count += slot.number >= first ? slot.count : 0;
    const std::chrono::duration<double> span = now - std::max(started, ArrivalTime{first * nanos_per_second});
    return static_cast<double>(count) / std::max(span.count(), 1.0);
  }

 private:
  static constexpr std::int64_t nanos_per_second = 1'000'000'000;
  struct Second {
    std::int64_t number = 0;
    std::uint64_t count = 0;
  };

  std::array<Second, 4> seconds_{};
};

}  // namespace tidegate
