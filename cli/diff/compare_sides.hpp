#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "cli/diff/findings.hpp"
#include "cli/diff/row_maker.hpp"
#include "cli/diff/value_matcher.hpp"
#include "plan/plan.hpp"

namespace tidegate::diff {

/// OLD or NEW.
struct SideInput {
  std::string name;          ///< As the user gave it.
  std::optional<Plan> plan;  ///< Absent for files of results.
};

struct DiffOptions {
  Selection selection;
  std::string trigger;  ///< Empty for all.
  std::optional<Tolerance> tolerance;
  TextRules their_text;
  TimeRules their_times;
  std::size_t threads = 0;
  std::size_t most_examples = 3;
};

/// Replays or reads both sides, and compares them. Throws a Failure or a UsageError if it cannot.
Findings compare_sides(BothSides<SideInput> inputs, const DiffOptions& options);

}  // namespace tidegate::diff
