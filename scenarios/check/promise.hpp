#pragma once

#include <optional>
#include <string>

#include "scenarios/check/repaired.hpp"
#include "scenarios/world/logs.hpp"
#include "scenarios/world/stored_file.hpp"

namespace tidegate {

/// Checks the promise of docs/guarantees.md: runs a fault-free backfill of the logs for each plan, and
/// describes how a finished run's outputs violate the promise, if they do.
std::optional<std::string> find_violation(const Scenario& scenario, const Logs& logs,
                                          const StoredFiles& written, ArrivalTime now);

/// The comparison that `find_violation` makes. `backfills` has the outputs of each plan.
std::optional<std::string> compare_outputs(const std::vector<Plan>& plans, const StoredFiles& written,
                                           const std::vector<StoredFiles>& backfills,
                                           const RepairedScope& repaired = {});

}  // namespace tidegate
