#include "runtime/repair/view_comparison.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/display_text.hpp"
#include "runtime/repair/comparison.hpp"
#include "runtime/repair/request.hpp"

namespace tidegate {
namespace {

HistoryComparison comparison_for(const LiveSlice& live, std::size_t index) {
  return {live.scope().topology, live.scope().features[index],
          live.horizon(live.scope().rows_of(index), live.watermark())};
}

}  // namespace

FeatureReport compare_feature(const RepairScope& scope, const std::vector<SliceView>& live,
                              const std::vector<SliceView>& standby, std::size_t index, EventTime horizon,
                              const FeatureReport& replayed, const std::vector<std::string>& duplicate_keys,
                              const RepairRequest& request, std::vector<KeyComparison>& differences) {
  const bool is_export = !request.files.empty();
  FeatureReport report{.name = replayed.name,
                       .missing = replayed.missing,
                       .kept_live = replayed.kept_live,
                       .replayed_newest = replayed.replayed_newest,
                       .store_differing = replayed.store_differing};
  HistoryComparison comparison(scope.topology, scope.features[index], horizon);
  const std::size_t rows = scope.rows_of(index);
  for (std::size_t shard = 0; shard < live[rows].shards().size(); ++shard)
    comparison.add_shard(*live[rows].shards()[shard], *standby[rows].shards()[shard], report);
  const auto known = std::ssize(differences);
  for (const auto& [key, both] : comparison.differing()) differences.push_back(both);
  std::ranges::sort(differences.begin() + known, differences.end(), {}, &KeyComparison::key);
  // A key is meant to go back in time if its newest row is removed, or if the correction of that fails
  // `where`.
  if (request.replace || (is_export && !scope.feature(index).where.empty())) report.older = 0;
  // In the log, a duplicate is harmless if the log's order resolves it as it did for the live view.
  report.duplicates = std::ranges::count_if(duplicate_keys, [&](const std::string& key) {
    return is_export ? scope.topology.has_key(hash_text(key)) : comparison.differing().contains(key);
  });
  return report;
}

std::vector<KeyComparison> compare_key(const LiveSlice& live, const std::vector<SliceView>& standby,
                                       const std::vector<std::string>& fields) {
  const RepairScope& scope = live.scope();
  std::string key = scope.slice;
  for (const std::string& field : fields) {
    if (scope.sliced() || &field != fields.data()) key.push_back(key_separator);
    key.append(key_text_of(field));
  }
  std::vector<KeyComparison> found;
  for (std::size_t index = 0; index < scope.features.size(); ++index) {
    if (scope.feature(index).key.size() != fields.size()) continue;
    if (!scope.topology.has_key(hash_text(key))) return {};
    const std::size_t rows = scope.rows_of(index);
    found.push_back(
        comparison_for(live, index).of_key(key, live.history_of(rows, key), standby[rows].history_of(key)));
  }
  if (found.empty()) {
    throw RepairUsageError(
        fmt::format("no feature of `{}` has a key of {} fields", scope.plan().name, fields.size()));
  }
  return found;
}

}  // namespace tidegate
