#pragma once

#include "config/sections.hpp"

namespace tidegate {

/// Adds a `[finalize.NAME]` table to the plan. Call it after `[outputs]` has been read, since it may set
/// those destinations.
void read_finalize(const Setting& setting, const Setting& root, const PipelineFolder& folder, Plan& plan,
                   FileErrors& errors);

}  // namespace tidegate
