#pragma once

#include <optional>
#include <string>

#include "plan/plan.hpp"
#include "scenarios/world/stored_file.hpp"

namespace tidegate {

/// Compares a finished run's corrections with a backfill's, and describes the first that was lost or
/// repeated, if any.
std::optional<std::string> compare_corrections(const Plan& plan, const StoredFiles& written,
                                               const StoredFiles& backfill);

}  // namespace tidegate
