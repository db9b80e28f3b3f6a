#include "cli/explain/trigger_graph.hpp"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "plan/trigger_program.hpp"

namespace tidegate {
namespace {

std::string on_one_line(std::string text) {
  std::ranges::replace_if(text, absl::ascii_isspace, ' ');
  absl::RemoveExtraAsciiWhitespace(&text);
  return text;
}

std::vector<std::size_t> nodes_read(const BoundExpression& bound, std::size_t first_derived) {
  std::vector<std::size_t> inputs;
  for (const Operand& operand : bound.operands) {
    using Kind = Operand::Kind;
    if (operand.kind == Kind::field || operand.kind == Kind::time || operand.kind == Kind::degraded) continue;
    const std::size_t node = operand.index + (operand.kind == Kind::derived ? first_derived : 0);
    if (std::ranges::find(inputs, node) == inputs.end()) inputs.push_back(node);
  }
  return inputs;
}

}  // namespace

std::vector<GraphNode> graph_of(const Plan& plan, const TriggerPlan& trigger) {
  const TriggerProgram program(plan, trigger);
  std::vector<GraphNode> nodes;
  for (const NeedPlan& need : trigger.needs) {
    const std::string upto = need.upto == Upto::instant
                                 ? ""
                                 : fmt::format(", up to {}", upto_names[static_cast<std::size_t>(need.upto)]);
    nodes.push_back(
        {"need", need.name,
         fmt::format("feature `{}` by {}{}{}", plan.features[need.feature].name,
                     program.is_list[nodes.size()] ? "each of " : "", fmt::join(need.key, ", "), upto),
         need.feature});
  }
  for (const DeferredNeed& deferred : program.deferred) nodes[deferred.need].inputs = deferred.upstream;
  for (std::size_t number = 0; number < trigger.derive.size(); ++number) {
    const DerivedValue& derived = trigger.derive[number];
    nodes.push_back({"derived",
                     derived.name,
                     on_one_line(derived.expression),
                     {},
                     nodes_read(program.derived[number], trigger.needs.size())});
  }
  for (std::size_t number = 0; number < trigger.rules.size(); ++number) {
    const Rule& rule = trigger.rules[number];
    nodes.push_back({"rule",
                     rule.name,
                     fmt::format("{} when {}", rule.shadow ? "a shadow" : rule.then, on_one_line(rule.when)),
                     {},
                     nodes_read(program.rules[number], trigger.needs.size())});
  }
  return nodes;
}

}  // namespace tidegate
