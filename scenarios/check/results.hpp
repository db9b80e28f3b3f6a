#pragma once

#include <span>
#include <string>

#include "scenarios/check/run_scenario.hpp"

// Trials in words. None of it depends on the wall clock, so one seed gives the same bytes.
namespace tidegate {

/// One line if it passed; else also each failed expectation, and how to run it again.
std::string text_result(const ScenarioResult& trial);
std::string json_results(std::span<const ScenarioResult> trials);
/// A test suite for each scenario, with a test case for each expectation.
std::string junit_results(std::span<const ScenarioResult> trials);

}  // namespace tidegate
