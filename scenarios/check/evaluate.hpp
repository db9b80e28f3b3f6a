#pragma once

#include <span>
#include <vector>

#include "scenarios/report/trace.hpp"
#include "scenarios/world/schedule.hpp"
#include "scenarios/world/simulated_run.hpp"

namespace tidegate {

/// Evaluates expectations against the simulation's current state. Reads each output once for all of them.
std::vector<Trace::Expectation> evaluate_expectations(std::span<const Expectation> expectations,
                                                      const Scenario& scenario, const Schedule& schedule,
                                                      const SimulatedRun& simulation);

}  // namespace tidegate
