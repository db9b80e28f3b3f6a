#pragma once

#include <string>

#include "scenarios/check/incidents.hpp"
#include "scenarios/report/trace.hpp"
#include "scenarios/script/scenario.hpp"

namespace tidegate {

struct ScenarioOptions {
  std::uint64_t seed = 1;
  /// With 0, the script runs as written and its expectations are evaluated. Otherwise it runs once for each
  /// of this many seeds, with random faults, and only the promise is checked.
  std::uint64_t seeds = 0;
  bool traced = false;  ///< Keeps what the HTML report needs.
  std::string out;      ///< A folder for the inputs and outputs; empty for none.
};

/// The result of one scenario. After a search over seeds, the trace is that of the seed that failed, or else
/// of the last one.
struct ScenarioResult {
  Trace trace;
  std::uint64_t seeds = 0;  ///< How many seeds were tried.
  std::uint64_t decisions = 0;
  std::uint64_t faults = 0;
  std::string command;  ///< The command line that reproduces the run.
  std::vector<Incident> incidents;

  bool passed() const;
};

/// Runs and evaluates a scenario. If the simulated tidegate fails, that counts as a failed expectation.
/// Throws a Failure only if the simulator's own files cannot be written.
ScenarioResult run_scenario(const Scenario& scenario, const ScenarioOptions& options);

/// Writes a file whole, making its folder, or throws a Failure.
void write_file(const std::string& path, std::string_view content);

}  // namespace tidegate
