#pragma once

#include <vector>

#include "runtime/explain/steps.hpp"

namespace tidegate {

/// Runs the plan's input as a backfill and fills in each step's `measured`. State and outputs go to a
/// temporary folder, which is removed. Call it before starting threads. Throws as a replay does.
void measure(const Plan& plan, std::vector<CostedStep>& steps);

}  // namespace tidegate
