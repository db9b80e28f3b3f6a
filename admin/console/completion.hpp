#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/monitor/inspector.hpp"

namespace tidegate::console {

/// The completions of the last word of `line`, sorted. Names come from the node, if it responds within a
/// second.
std::vector<std::string> completions(Inspector& inspector, std::string_view line);

}  // namespace tidegate::console
