#pragma once

#include "runtime/repair/report.hpp"
#include "runtime/repair/request.hpp"

namespace tidegate {

/// What stands against a swap; empty if nothing does. `rejects` counts those of an export.
std::vector<std::string> failed_checks(const RepairReport& report, std::uint64_t rejects,
                                       const RepairAllowance& allow);

/// Whether a swap would change anything.
bool can_help(const RepairReport& report);

}  // namespace tidegate
