#pragma once

#include "storage/checkpoint/redeployment.hpp"

namespace tidegate {

/// Summarizes a state's repairs for the checks before a start with this plan. It only reads.
SavedRepairs saved_repairs(const SavedState& saved, const Plan& plan);

}  // namespace tidegate
