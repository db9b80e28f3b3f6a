#pragma once

#include <string>

#include "scenarios/check/incidents.hpp"
#include "scenarios/report/trace.hpp"
#include "scenarios/script/scenario.hpp"

namespace tidegate {

struct ScenarioOptions {
  std::uint64_t seed = 1;
  /// With 0, the script is run as written and its expectations are judged. Otherwise this many seeds add
  /// random faults to it, and the promise is judged.
  std::uint64_t seeds = 0;
  bool traced = false;  ///< Keep what the page needs.
  std::string out;      ///< A folder for the inputs and outputs; empty for none.
};

/// What came of one scenario. Of a search, the trace is that of the seed that failed, or else of the last.
struct ScenarioResult {
  Trace trace;
  std::uint64_t seeds = 0;  ///< How many were searched.
  std::uint64_t decisions = 0;
  std::uint64_t faults = 0;
  std::string command;  ///< Runs it again.
  std::vector<Incident> incidents;

  bool passed() const;
};

/// A run that fails is a failed expectation. Throws a Failure only if its own files cannot be written.
ScenarioResult run_scenario(const Scenario& scenario, const ScenarioOptions& options);

/// Writes a file whole, making its folder, or throws a Failure.
void write_file(const std::string& path, std::string_view content);

}  // namespace tidegate
