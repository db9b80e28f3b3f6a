#pragma once

#include <string>
#include <vector>

#include "runtime/repair/live_slice.hpp"
#include "runtime/repair/report.hpp"

// Compares a slice's standby view with its live one. Both have one element for each row set of the scope, and
// the same rows of the log.
namespace tidegate {

/// Compares every key of the feature at `index`, and appends those that differ to `differences`, in order.
/// `live` is a copy, so any thread may call it. `replayed` holds the counts that only the replay knows, which
/// the result takes over. `duplicate_keys` are the keys for which the replay found duplicates.
FeatureReport compare_feature(const RepairScope& scope, const std::vector<SliceView>& live,
                              const std::vector<SliceView>& standby, std::size_t index, EventTime horizon,
                              const FeatureReport& replayed, const std::vector<std::string>& duplicate_keys,
                              const RepairRequest& request, std::vector<KeyComparison>& differences);

/// Looks up one key, given as the user typed its fields, in each feature whose key has that many fields.
/// Throws RepairUsageError if there is no such feature.
std::vector<KeyComparison> compare_key(const LiveSlice& live, const std::vector<SliceView>& standby,
                                       const std::vector<std::string>& fields);

}  // namespace tidegate
