#pragma once

#include <vector>

#include "runtime/feed/environment.hpp"
#include "scenarios/world/logs.hpp"

namespace tidegate {

/// An environment whose sources read the logs as far as they have arrived by the clock. A partition ends
/// after its last record if it is not followed, or once `closed` is true. The references must outlive the
/// readers.
Environment simulated_environment(const Scenario& scenario, const Logs& logs, const Clock& clock, Disk& disk,
                                  const bool& closed);

/// The arrival times of all entries, log by log.
std::vector<ArrivalTime> arrivals_of(const Logs& logs);

}  // namespace tidegate
