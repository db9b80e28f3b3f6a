#pragma once

#include <string>
#include <vector>

#include "cli/explain/steps.hpp"

// The reports of `tidegate explain`. Each escapes the pipeline's names, so none can act as markup or as a
// terminal's control codes.
namespace tidegate {

std::string steps_as_text(const std::vector<PlanStep>& steps);
std::string steps_as_json(std::string_view pipeline, const std::vector<PlanStep>& steps);
/// A graph in Graphviz's language.
std::string steps_as_dot(const std::vector<PlanStep>& steps);

}  // namespace tidegate
