#pragma once

#include <span>
#include <string>

#include "scenarios/check/run_scenario.hpp"

// Scenario results as text, JSON and JUnit XML. None of it depends on the wall clock, so one seed always
// gives the same bytes.
namespace tidegate {

/// One line if the scenario passed; otherwise also each failed expectation, and the command that reproduces
/// it.
std::string text_result(const ScenarioResult& result);
std::string json_results(std::span<const ScenarioResult> results);
/// A test suite for each scenario, with a test case for each expectation.
std::string junit_results(std::span<const ScenarioResult> results);

}  // namespace tidegate
