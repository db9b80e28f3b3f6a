#pragma once

#include "config/setting.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// The `[alerts.NAME]` tables; null if there are none. It goes after the features.
std::shared_ptr<const AlertsPlan> read_alerts(const std::vector<Setting>& tables, const Plan& plan,
                                              FileErrors& errors);

}  // namespace tidegate
