#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/plan.hpp"

// What the command line changes in a pipeline. Each function throws a UsageError for a wrong argument.
namespace tidegate {

/// Sends every output to FOLDER/NAME.jsonl, as `--out` does. With a `format`, decisions have that, and its
/// extension. It refuses an output that a source would read.
void redirect_outputs(Plan& plan, const std::string& folder,
                      std::optional<OutputFormat> format = std::nullopt);

/// Makes sources read other files, as `--source NAME=PATH` does.
void redirect_sources(Plan& plan, const std::vector<std::string>& assignments);

const SourcePlan& source_named(const Plan& plan, std::string_view name);

}  // namespace tidegate
