#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenarios/script/scenario.hpp"
#include "scenarios/world/stored_file.hpp"

namespace tidegate {

/// How the pipeline coped with one scripted stall. Durations count from the start of the stall.
struct Incident {
  std::string label;
  ArrivalTime from;
  /// The time until an alert opened; absent if none did during the stall.
  std::optional<Duration> to_detect;
  std::string owner;  ///< The owner that this alert named.
  /// The time until the last decision that used the stalled input's old values; absent if no fallback took
  /// over.
  std::optional<Duration> to_safe_scoring;
};

/// Returns an incident for each stall, or none if the pipeline has no alerts.
std::vector<Incident> find_incidents(const Scenario& scenario, const StoredFiles& files);

}  // namespace tidegate
