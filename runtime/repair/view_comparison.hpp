#pragma once

#include <string>
#include <vector>

#include "runtime/repair/live_slice.hpp"
#include "runtime/repair/report.hpp"

// Compares a slice's standby view with its live one. Drain the gate first, and give the standby view the rows
// that the log has delivered. `standby` has one element for each row set of the scope.
namespace tidegate {

/// Compares every key of the feature at `index`. `replayed` holds the counts that only the replay knows,
/// which the result takes over. `duplicate_keys` are the keys for which the replay found duplicates.
FeatureReport compare_feature(const LiveSlice& live, const std::vector<SliceView>& standby, std::size_t index,
                              const FeatureReport& replayed, const std::vector<std::string>& duplicate_keys,
                              bool is_export);

/// Looks up one key, given as the user typed its fields, in each feature whose key has that many fields.
/// Throws RepairUsageError if there is no such feature.
std::vector<KeyComparison> compare_key(const LiveSlice& live, const std::vector<SliceView>& standby,
                                       const std::vector<std::string>& fields);

}  // namespace tidegate
