#pragma once

#include <string>
#include <vector>

#include "plan/plan.hpp"

namespace tidegate {

/// What will hurt in a valid pipeline: one line each, with the remedy. Reads no file.
std::vector<std::string> pipeline_warnings(const Plan& plan);

/// The inputs that match no file now.
std::vector<std::string> missing_input_warnings(const Plan& plan);

}  // namespace tidegate
