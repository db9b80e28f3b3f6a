#pragma once

#include <span>
#include <vector>

#include "cli/tune/duration_distribution.hpp"
#include "runtime/finalize/rule.hpp"

namespace tidegate {

/// What the statistics rule would have made of a table's past commits, with several settings.
struct TableTuning {
  struct Trial {
    std::size_t commits = 0;
    Duration margin{0};
    std::size_t late = 0;      ///< The commits that added rows to a final partition.
    DurationDistribution lag;  ///< How far the watermark was behind each commit, once there was one.
  };

  std::string name;
  std::size_t past_commits = 0;
  Trial now;
  /// Each has the least margin that meets the target. The first has the least lag, and is recommended.
  std::vector<Trial> candidates;
};

/// `commits` are in their order. The share `allowed` of them may reach behind the watermark.
TableTuning tune_table(const FinalizePlan& table, std::span<const TableCommit> commits, double allowed);

}  // namespace tidegate
