#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.hpp"

namespace tidegate {

/// Reads a hand-written file whole. `kind`, such as "pipeline", names it in messages. Throws a UsageError if
/// it is unreadable or over 16 MiB.
std::string read_small_file(const std::string& file, std::string_view kind);

/// Reads and validates a pipeline file, without opening any input. Throws a UsageError that gives each error
/// as `FILE:LINE:COLUMN: cause`, with a hint. A source that `redirect_sources` is about to be given in
/// `assignments` needs no input of its own.
Plan load_pipeline(const std::string& file, const std::vector<std::string>& assignments = {});

/// Like `load_pipeline`, for a pipeline's text. `file` names it in messages, and paths are relative to that
/// file's folder.
Plan parse_pipeline(std::string_view text, const std::string& file,
                    const std::vector<std::string>& assignments = {});

/// The `expire_after` of a trigger on this source that sets none.
Duration default_expiry(const SourcePlan& source);

}  // namespace tidegate
