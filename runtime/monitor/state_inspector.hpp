#pragma once

#include <memory>
#include <string>

#include "runtime/monitor/inspector.hpp"

namespace tidegate {

/// Returns an inspector for the last checkpoint in a state directory, which it does not change. Throws a
/// Failure if the state cannot be read. Call it before starting threads.
std::unique_ptr<Inspector> inspect_state(const std::string& directory);

}  // namespace tidegate
