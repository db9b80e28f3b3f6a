#pragma once

#include <string>

#include "runtime/node/drive.hpp"

namespace tidegate {

/// A few lines on a finished run: decisions, outcomes for each need, and each source's records.
std::string summarize(const Plan& plan, const RunResult& result);

/// One line on a running replay.
std::string describe_progress(const Node& node);

}  // namespace tidegate
