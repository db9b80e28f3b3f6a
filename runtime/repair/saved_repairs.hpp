#pragma once

#include "storage/checkpoint/redeployment.hpp"

namespace tidegate {

/// What a state holds of repairs, as far as a start with this plan must know. Changes nothing.
SavedRepairs saved_repairs(const SavedState& saved, const Plan& plan);

}  // namespace tidegate
