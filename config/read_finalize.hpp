#pragma once

#include "config/sections.hpp"

namespace tidegate {

/// Adds a `[finalize.NAME]` table to the plan. It goes after `[outputs]`, whose destinations it may set.
void read_finalize(const Setting& setting, const Setting& root, const PipelineFolder& folder, Plan& plan,
                   FileErrors& errors);

}  // namespace tidegate
