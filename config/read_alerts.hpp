#pragma once

#include "config/setting.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// Reads the `[alerts.NAME]` tables; null if there are none. Call it after the features have been read.
std::shared_ptr<const AlertsPlan> read_alerts(const std::vector<Setting>& tables, const Plan& plan,
                                              FileErrors& errors);

}  // namespace tidegate
