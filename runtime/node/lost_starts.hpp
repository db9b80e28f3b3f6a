#pragma once

#include <string>
#include <vector>

#include "storage/checkpoint/manifest.hpp"

namespace tidegate {

/// Finds the logs that this plan would read again, and that have lost records since `saved` began to read
/// them, or since the end of their `history`. It marks them there, and returns their names. It asks the
/// brokers, and throws what opening a source throws.
std::vector<std::string> mark_lost_starts(const Plan& plan, Manifest& saved);

}  // namespace tidegate
