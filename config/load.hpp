#pragma once

#include <string>
#include <string_view>

#include "plan/plan.hpp"

namespace tidegate {

/// A file that people write, such as a "pipeline". Throws a UsageError if it is unreadable or huge.
std::string read_small_file(const std::string& file, std::string_view kind);

/// Reads and validates a pipeline file. Touches no input file. Throws a UsageError that gives each fault
/// as `FILE:LINE:COLUMN: cause`, with a hint.
Plan load_pipeline(const std::string& file);

/// The same for a pipeline's text. `file` names it in messages, and paths are relative to its folder.
Plan parse_pipeline(std::string_view text, const std::string& file);

/// The `expire_after` of a trigger on this source that sets none.
Duration default_expiry(const SourcePlan& source);

}  // namespace tidegate
