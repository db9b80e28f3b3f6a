#pragma once

#include <optional>
#include <string>

#include "plan/plan.hpp"
#include "scenarios/world/stored_file.hpp"

// What a batch reader finds in the folders of `[finalize]` tables.
namespace tidegate {

/// Minus infinity if there is no watermark file.
EventTime finalized_through(const StoredFiles& files, const std::string& folder);
std::size_t count_markers(const StoredFiles& files, const std::string& folder);

/// Under the source's watermark, only the decision of a late record may follow its partition's marker.
std::optional<std::string> find_early_marker(const Plan& plan, const StoredFiles& files);

}  // namespace tidegate
