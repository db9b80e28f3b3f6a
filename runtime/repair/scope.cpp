#include "runtime/repair/scope.hpp"

#include <algorithm>

namespace tidegate {

RepairScope::RepairScope(const Topology& live, std::size_t source_number, std::string name)
    : topology(live), source(source_number), slice(std::move(name)) {
  for (std::size_t feature = 0; feature < live.plan.features.size(); ++feature) {
    if (live.plan.features[feature].source == source) features.push_back(feature);
  }
  for (std::size_t row_set = 0; row_set < live.row_sets.size(); ++row_set) {
    if (live.row_sets[row_set].source == source) row_sets.push_back(row_set);
  }
  Plan copy = live.plan;
  copy.sources[source].slices.clear();
  detached = std::make_shared<const Topology>(
      std::move(copy),
      GateOptions{.shards = live.options.shards, .saved_row_sets = live.describe_row_sets()});
}

bool RepairScope::reads(std::size_t partition) const {
  const auto listed = plan().slices.find(slice);
  return listed == plan().slices.end() || std::ranges::count(listed->second, partition) > 0;
}

void RepairScope::for_each_row(const std::vector<ExportRecord>& records, const RowSetVisitor& visit) const {
  for_each_chunk(records,
                 [&](const Chunk& chunk) { tidegate::for_each_row(*detached, source, chunk, visit); });
}

}  // namespace tidegate
