#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.hpp"

namespace tidegate {

/// A need, a derived value or a rule of a trigger.
struct GraphNode {
  std::string_view kind;
  std::string name;
  std::string definition;
  std::optional<std::size_t> feature;  ///< That of a need.
  std::vector<std::size_t> inputs;     ///< The nodes of its trigger that it reads, by index.
};

/// The needs, then the derived values, and then the rules, each in the order written.
std::vector<GraphNode> graph_of(const Plan& plan, const TriggerPlan& trigger);

}  // namespace tidegate
