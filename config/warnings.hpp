#pragma once

#include <string>
#include <vector>

#include "plan/plan.hpp"

namespace tidegate {

/// Warns of settings that are valid but likely to cause trouble: one line each, with the remedy. Reads no
/// file.
std::vector<std::string> pipeline_warnings(const Plan& plan);

/// Warns of each input path that matches no file at present.
std::vector<std::string> missing_input_warnings(const Plan& plan);

/// Asks for `rolled` where the matches of a followed glob differ only in a date or an hour.
std::vector<std::string> rolled_file_warnings(const Plan& plan);

}  // namespace tidegate
