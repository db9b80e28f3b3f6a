#pragma once

#include <memory>
#include <string>

#include "runtime/monitor/inspector.hpp"

namespace tidegate {

/// Reads the last checkpoint in a state directory, and changes nothing there. Throws a Failure if it cannot.
/// Call it before starting threads.
std::unique_ptr<Inspector> inspect_state(const std::string& directory);

}  // namespace tidegate
