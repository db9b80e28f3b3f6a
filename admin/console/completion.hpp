#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/monitor/inspector.hpp"

namespace tidegate::console {

/// The words that the last one of `line` may grow into, in order. Names come from the node, if it answers.
std::vector<std::string> completions(Inspector& inspector, std::string_view line);

}  // namespace tidegate::console
