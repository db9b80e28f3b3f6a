#pragma once

#include <optional>
#include <string>

#include "plan/plan.hpp"
#include "scenarios/world/stored_file.hpp"

namespace tidegate {

/// Says how a finished run has lost or repeated a correction, if it has.
std::optional<std::string> compare_corrections(const Plan& plan, const StoredFiles& written,
                                               const StoredFiles& backfill);

}  // namespace tidegate
