#pragma once

#include <string>
#include <vector>

#include "cli/init/guesses.hpp"

namespace tidegate {

/// The text of a commented pipeline in which each trigger needs the newest row of each feature file. Its
/// paths are relative to `folder`, or absolute if that is empty.
std::string write_first_pipeline(const Sample& triggers, const std::vector<Sample>& features,
                                 const InitHints& hints, const std::string& folder);

}  // namespace tidegate
