#pragma once

#include <string>

#include "cli/diff/row.hpp"
#include "runtime/node/drive.hpp"

namespace tidegate::diff {

/// Replays a pipeline with all its decisions, the diverted ones too, going to the file `path`, and with no
/// other output. Throws a Failure where `replay` would exit with 1.
RunResult replay_into(Plan plan, const std::string& path, const RunOptions& options);

/// Throws a UsageError if both would read one pipe. Warns of a source for which they name different inputs.
void check_shared_inputs(const Plan& old_plan, const Plan& new_plan);

/// Warns of an input that gave the second replay more or fewer records than the first.
void warn_of_changed_inputs(const Plan& old_plan, const Plan& new_plan, const BothSides<RunResult>& results);

}  // namespace tidegate::diff
