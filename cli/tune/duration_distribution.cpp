#include "cli/tune/duration_distribution.hpp"

#include <algorithm>
#include <span>

namespace tidegate {
namespace {

Duration cover(std::span<const Duration> spans, double allowed) {
  if (spans.empty()) return Duration::zero();
  return spans[spans.size() - 1 - std::min(allowance(spans.size(), allowed), spans.size() - 1)];
}

}  // namespace

std::size_t allowance(std::size_t count, double share) {
  // In floating point 1 - 0.9 is slightly less than 0.1, and must still allow one in ten.
  constexpr double rounding_error = 1e-14;
  return static_cast<std::size_t>(static_cast<double>(count) * (share + rounding_error));
}

DurationDistribution::DurationDistribution(std::vector<Duration> spans) : spans_(std::move(spans)) {
  std::ranges::sort(spans_);
}

std::size_t DurationDistribution::endless() const {
  return std::ranges::equal_range(spans_, forever).size();
}

Duration DurationDistribution::covering(double allowed) const {
  return cover(spans_, allowed);
}

Duration DurationDistribution::covering_measurable(double allowed) const {
  return cover(
      {std::ranges::upper_bound(spans_, Duration::zero()), std::ranges::lower_bound(spans_, forever)},
      allowed);
}

DurationDistribution DurationDistribution::without_endless() const {
  return DurationDistribution({spans_.begin(), std::ranges::lower_bound(spans_, forever)});
}

}  // namespace tidegate
