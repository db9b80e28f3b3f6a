#include "cli/tune/round_durations.hpp"

#include <algorithm>
#include <array>

namespace tidegate {

using namespace std::chrono_literals;

Duration round_up(Duration span) {
  static constexpr std::array<Duration, 8> units{1ms, 10ms, 100ms, 1s, 10s, 1min, 10min, 1h};
  Duration unit = units.front();
  for (const Duration larger : units) {
    if (larger * 10 <= span) unit = larger;
  }
  return span > forever - unit ? span : (span + unit - 1ns) / unit * unit;
}

std::vector<Duration> choose_candidates(const Tuning& tuning) {
  static constexpr std::array<Duration, 24> steps{1ms,   2ms,  5ms,   10ms,  20ms, 50ms, 100ms, 200ms,
                                                  500ms, 1s,   2s,    5s,    10s,  20s,  30s,   1min,
                                                  2min,  5min, 10min, 30min, 1h,   2h,   6h,    24h};
  constexpr std::ptrdiff_t most_steps = 6;
  std::vector<Duration> candidates;
  Duration usual = forever;
  Duration longest{0};
  for (std::size_t trigger = 0; trigger < tuning.triggers.size(); ++trigger) {
    for (const Tuning::Need& need : tuning.triggers[trigger].needs) {
      candidates.push_back(tuning.plan.triggers[trigger].timeout);
      for (const Tuning::Slice& slice : need.slices) {
        if (const Duration median = slice.waits.covering_measurable(0.5); median > 0s)
          usual = std::min(usual, median);
        longest = std::max(longest, slice.waits.covering_measurable(0));
      }
    }
  }
  if (usual == forever) return candidates;
  const auto above = [](Duration span) {
    return std::min(std::ranges::upper_bound(steps, span) - steps.begin(), std::ssize(steps) - 1);
  };
  const std::ptrdiff_t first = std::max<std::ptrdiff_t>(above(usual) - 1, 0);
  const std::ptrdiff_t last = above(longest);
  for (std::ptrdiff_t step = 0; step < most_steps; ++step)
    candidates.push_back(steps[static_cast<std::size_t>(first + (last - first) * step / (most_steps - 1))]);
  return candidates;
}

}  // namespace tidegate
