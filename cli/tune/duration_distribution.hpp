#pragma once

#include <cstddef>
#include <vector>

#include "base/time.hpp"

namespace tidegate {

/// Measured durations, kept sorted for their percentiles. `forever` stands for a wait that never ended.
class DurationDistribution {
 public:
  DurationDistribution() = default;
  explicit DurationDistribution(std::vector<Duration> spans);

  std::size_t size() const { return spans_.size(); }
  std::size_t endless() const;
  /// The least duration that at most the share `allowed` exceeds, so 0.01 gives the 99th percentile. Zero if
  /// there are no durations.
  Duration covering(double allowed) const;
  /// As `covering`, but over only the durations that are neither zero nor endless.
  Duration covering_measurable(double allowed) const;
  DurationDistribution without_endless() const;

 private:
  std::vector<Duration> spans_;
};

/// The given share of `count`, rounded down.
std::size_t allowance(std::size_t count, double share);

}  // namespace tidegate
