#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/explain/trigger_graph.hpp"
#include "plan/plan.hpp"

namespace tidegate {

enum class StepKind : std::uint8_t { source, table, feature, publisher, dedup, trigger, land };
inline constexpr std::array<std::string_view, 7> step_kind_names{"source", "table",   "feature", "publisher",
                                                                 "dedup",  "trigger", "land"};

/// What a step keeps, in words for users.
struct Cost {
  std::string state;
  std::string why;
  bool bounded = true;
  std::string bound;    ///< What bounds the state, or what makes it grow.
  std::string cheaper;  ///< Empty if there is no cheaper way.
};

struct Measurement {
  std::uint64_t rows_in = 0;
  std::uint64_t state_bytes = 0;
  std::uint64_t records_out = 0;
  std::optional<std::uint64_t> memory_bytes;  ///< Of a feature: the most that its history was seen to take.
};

/// One stage that records pass through.
struct PlanStep {
  StepKind kind = StepKind::source;
  std::size_t owner = 0;            ///< The index of its source, feature, trigger or table in the plan.
  std::string name;                 ///< The name of that.
  std::vector<std::size_t> inputs;  ///< Indexes of steps. The first one's `gives` is this one's `takes`.
  Changelog takes = Changelog::append;
  Changelog gives = Changelog::append;
  Cost cost;
  std::optional<Measurement> measured;
  std::vector<GraphNode> graph;  ///< That of a trigger.
};

/// A valid plan's steps. Each comes after its inputs, except for a source that is made from a trigger.
std::vector<PlanStep> steps_of(const Plan& plan);

}  // namespace tidegate
