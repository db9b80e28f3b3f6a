#pragma once

#include <string>
#include <vector>

#include "cli/explain/steps.hpp"

// Names from the pipeline stay text in every report.
namespace tidegate {

std::string steps_as_text(const std::vector<PlanStep>& steps);
std::string steps_as_json(std::string_view pipeline, const std::vector<PlanStep>& steps);
/// A graph in Graphviz's language.
std::string steps_as_dot(const std::vector<PlanStep>& steps);

}  // namespace tidegate
