#include "cli/tune/table_tuning.hpp"

#include <algorithm>

#include "cli/tune/round_durations.hpp"

namespace tidegate {
namespace {

struct Outcome {
  TableTuning::Trial trial;
  /// How far each commit reached behind the watermark. Whether that made it late depends on where a partition
  /// happened to end, which says nothing of the commits to come.
  DurationDistribution reach;
};

Outcome try_rules(const FinalizeRules& rules, std::span<const TableCommit> commits) {
  FinalizationRule rule(rules);
  std::size_t late = 0;
  std::vector<Duration> lag;
  std::vector<Duration> reach;
  for (const TableCommit& commit : commits) {
    if (rule.watermark().finite()) {
      EventTime least = rule.watermark();
      for (const auto& [key, bounds] : commit.parts())
        least = bounds.least.finite() ? std::min(least, bounds.least) : least;
      reach.push_back(rule.watermark() - least);
    }
    late += rule.add(commit).late.empty() ? 0 : 1;
    rule.raise(rule.allowed());
    if (rule.watermark().finite()) lag.push_back(commit.at - rule.watermark());
  }
  return {{rules.commits, rules.margin, late, DurationDistribution(std::move(lag))},
          DurationDistribution(std::move(reach))};
}

}  // namespace

TableTuning tune_table(const FinalizePlan& table, std::span<const TableCommit> commits, double allowed) {
  TableTuning tuning{table.name, commits.size(), try_rules(table.rules, commits).trial};
  for (const std::size_t count : std::set<std::size_t>{1, 2, 3, 5, 10, 20, table.rules.commits}) {
    FinalizeRules rules = table.rules;
    rules.commits = count;
    rules.margin = {};
    const DurationDistribution reach = try_rules(rules, commits).reach;
    // A setting that most commits never tested would look safe for that reason alone.
    if (reach.size() == 0 || reach.size() * 2 < commits.size()) continue;
    rules.margin = round_up(reach.covering(allowed));
    tuning.candidates.push_back(try_rules(rules, commits).trial);
  }
  std::ranges::stable_sort(tuning.candidates, {},
                           [](const TableTuning::Trial& trial) { return trial.lag.covering(0.5); });
  return tuning;
}

}  // namespace tidegate
