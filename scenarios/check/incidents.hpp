#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenarios/script/scenario.hpp"
#include "scenarios/world/stored_file.hpp"

namespace tidegate {

/// How the pipeline coped with one scripted stall. Times count from its start.
struct Incident {
  std::string label;
  ArrivalTime from;
  std::optional<Duration> to_detect;  ///< Until an alert opened; absent if none did while it lasted.
  std::string owner;                  ///< By that alert.
  /// Until the last decision that took the stalled input's old values; absent if no fallback took over.
  std::optional<Duration> to_safe_scoring;
};

/// One for each stall. None if the pipeline has no alerts.
std::vector<Incident> find_incidents(const Scenario& scenario, const StoredFiles& files);

}  // namespace tidegate
