#pragma once

#include <vector>

#include "plan/plan.hpp"
#include "runtime/finalize/rule.hpp"

namespace tidegate {

/// The commits that added rows to a table that another job writes, in their order: all its notifications, or
/// the snapshots that have not expired. It changes nothing. Throws a Failure if they cannot be read.
std::vector<TableCommit> past_commits(const Plan& plan, const FinalizePlan& table);

}  // namespace tidegate
