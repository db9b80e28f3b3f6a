#pragma once

#include <string>

#include "plan/plan.hpp"

// Names of the form `tidegate-HASH`, for ids that a pipeline leaves out. Both cover its topics and its group.
namespace tidegate::kafka {

/// The default group, and in earlier releases the default transactional id.
std::string name_from_path(const Plan& plan);
/// The default transactional id. A copy of the pipeline file has the same one, wherever it lies.
std::string name_from_triggers(const Plan& plan);

}  // namespace tidegate::kafka
