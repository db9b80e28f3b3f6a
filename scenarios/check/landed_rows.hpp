#pragma once

#include <functional>
#include <optional>

#include "plan/finalize_plan.hpp"
#include "scenarios/world/stored_file.hpp"

namespace tidegate {

/// Says how a landed table breaks the promise, if it does: it must have each of the backfill's rows once, and
/// a row that came after its partition's marker must be a late one. `is_exempt` gets a row's slice as JSON.
std::optional<std::string> compare_landed_rows(const Plan& plan, const FinalizePlan& table,
                                               const StoredFiles& written, const StoredFiles& backfill,
                                               const std::function<bool(std::string_view slice)>& is_exempt);

}  // namespace tidegate
