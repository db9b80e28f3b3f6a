#pragma once

#include <cstddef>
#include <vector>

#include "base/time.hpp"

namespace tidegate {

/// Durations in ascending order. `forever` is a wait that never ended.
class DurationDistribution {
 public:
  DurationDistribution() = default;
  explicit DurationDistribution(std::vector<Duration> spans);

  std::size_t size() const { return spans_.size(); }
  std::size_t endless() const;
  /// The least duration that all but this share of them stay within. Zero if there are none.
  Duration covering(double allowed) const;
  /// The same without the endless and the zero ones.
  Duration covering_measurable(double allowed) const;
  DurationDistribution without_endless() const;

 private:
  std::vector<Duration> spans_;
};

/// How many of `count` are within a share, rounded down.
std::size_t allowance(std::size_t count, double share);

}  // namespace tidegate
