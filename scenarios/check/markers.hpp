#pragma once

#include <optional>
#include <string>

#include "plan/plan.hpp"
#include "scenarios/world/stored_file.hpp"

// What a batch reader finds in the folders of `[finalize]` tables.
namespace tidegate {

/// The time in the folder's watermark file, or minus infinity if it has none.
EventTime finalized_through(const StoredFiles& files, const std::string& folder);
std::size_t count_markers(const StoredFiles& files, const std::string& folder);

/// Describes a partition that got its marker too early, or never. With the `watermark` strategy, only the
/// decision of a late record may follow its partition's marker.
std::optional<std::string> find_early_marker(const Plan& plan, const StoredFiles& files);

}  // namespace tidegate
