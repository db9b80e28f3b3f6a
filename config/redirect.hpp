#pragma once

#include <string>

#include "plan/plan.hpp"

namespace tidegate {

/// Sends every output to a file in `folder`, as `--out` does. Throws a UsageError if a source would read one.
void redirect_outputs(Plan& plan, const std::string& folder);

}  // namespace tidegate
