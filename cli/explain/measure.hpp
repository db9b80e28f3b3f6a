#pragma once

#include <vector>

#include "cli/explain/steps.hpp"

namespace tidegate {

/// Runs the plan's input as a backfill and fills in each step's `measured`. Outputs are only counted, and
/// state goes to a temporary folder. Call it before starting threads. Throws as a replay does.
void measure(const Plan& plan, std::vector<PlanStep>& steps);

}  // namespace tidegate
