#include "cli/explain/reports.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/json.hpp"
#include "base/terminal_text.hpp"

namespace tidegate {
namespace {

std::string_view name_of(Changelog mode) {
  return changelog_names[static_cast<std::size_t>(mode)];
}

std::string_view name_of(StepKind kind) {
  return step_kind_names[static_cast<std::size_t>(kind)];
}

std::string id_of(const PlanStep& step) {
  return fmt::format("{}:{}", name_of(step.kind), step.name);
}

std::string title_of(const PlanStep& step) {
  return fmt::format("{} `{}`", name_of(step.kind), step.name);
}

/// In a label, Graphviz reads both backslash escapes and HTML entities.
std::string dot_line(std::string_view text) {
  std::string out;
  for (const char byte : printable(text)) {
    if (byte == '"' || byte == '\\') out += '\\';
    out += byte;
    if (byte == '&') out += "amp;";
  }
  return out + "\\l";
}

std::vector<std::string> wrapped(std::string_view text, std::size_t width) {
  std::vector<std::string> lines;
  while (text.size() > width) {
    std::size_t space = text.rfind(' ', width);
    if (space == std::string_view::npos) space = text.find(' ');
    if (space == std::string_view::npos) break;
    lines.emplace_back(text.substr(0, space));
    text.remove_prefix(space + 1);
  }
  lines.emplace_back(text);
  return lines;
}

/// The labelled facts under a step's title.
std::vector<std::pair<std::string_view, std::string>> facts_of(const PlanStep& step) {
  const Cost& cost = step.cost;
  std::vector<std::pair<std::string_view, std::string>> facts{
      {"keeps", cost.state}, {"why", cost.why}, {"bounded", (cost.bounded ? "yes, " : "no: ") + cost.bound}};
  if (!cost.cheaper.empty()) facts.emplace_back("cheaper", cost.cheaper);
  if (const auto& seen = step.measured) {
    facts.emplace_back("measured", fmt::format("{} rows in, {} bytes of state, {} records out", seen->rows_in,
                                               seen->state_bytes, seen->records_out));
    if (seen->memory_bytes) facts.emplace_back("memory", fmt::format("about {} bytes", *seen->memory_bytes));
  }
  return facts;
}

std::string heading_of(const PlanStep& step) {
  return fmt::format("{}: {} -> {}", title_of(step), name_of(step.takes), name_of(step.gives));
}

std::size_t step_of_feature(const std::vector<PlanStep>& steps, std::size_t feature) {
  const auto is_it = [&](const PlanStep& step) {
    return step.kind == StepKind::feature && step.owner == feature;
  };
  return static_cast<std::size_t>(std::ranges::find_if(steps, is_it) - steps.begin());
}

Json graph_as_json(const std::vector<PlanStep>& steps, const PlanStep& step) {
  const auto node_id = [&](const GraphNode& node) {
    return fmt::format("{}:{}.{}", node.kind, step.name, node.name);
  };
  return Json::array(step.graph, [&](const GraphNode& node) {
    Json inputs = Json::array(node.inputs, [&](std::size_t input) { return node_id(step.graph[input]); });
    if (node.feature) inputs.push_back(id_of(steps[step_of_feature(steps, *node.feature)]));
    return Json::object({{"id", node_id(node)},
                         {"kind", node.kind},
                         {"name", node.name},
                         {"definition", node.definition},
                         {"inputs", inputs}});
  });
}

/// What no other node reads leads to the trigger's own step.
std::string graph_as_dot(const std::vector<PlanStep>& steps, std::size_t index) {
  constexpr std::size_t width = 40;
  const std::vector<GraphNode>& graph = steps[index].graph;
  std::string out;
  std::vector<bool> is_read(graph.size());
  for (std::size_t number = 0; number < graph.size(); ++number) {
    const GraphNode& node = graph[number];
    std::string label = dot_line(fmt::format("{} `{}`", node.kind, node.name));
    for (const std::string& line : wrapped(node.definition, width)) label += dot_line(line);
    out += fmt::format("  node{}_{} [label=\"{}\", style=rounded];\n", index, number, label);
    if (node.feature)
      out += fmt::format("  step{} -> node{}_{} [label=\"answers\", style=dashed];\n",
                         step_of_feature(steps, *node.feature), index, number);
    for (const std::size_t input : node.inputs) {
      out += fmt::format("  node{0}_{1} -> node{0}_{2} [style=dashed];\n", index, input, number);
      is_read[input] = true;
    }
  }
  for (std::size_t number = 0; number < graph.size(); ++number) {
    if (!is_read[number]) out += fmt::format("  node{0}_{1} -> step{0} [style=dashed];\n", index, number);
  }
  return out;
}

}  // namespace

std::string steps_as_text(const std::vector<PlanStep>& steps) {
  constexpr std::size_t width = 88;
  std::string out;
  const auto add_fact = [&](std::string_view label, std::string_view fact) {
    for (const std::string& line : wrapped(printable(fact), width)) {
      out += fmt::format("\n  {:<10}{}", std::exchange(label, {}), line);
    }
  };
  for (const PlanStep& step : steps) {
    out += fmt::format("{}{}", out.empty() ? "" : "\n\n", printable(heading_of(step)));
    std::vector<std::string> inputs;
    inputs.reserve(step.inputs.size());
    for (const std::size_t input : step.inputs) inputs.push_back(title_of(steps[input]));
    if (!inputs.empty()) add_fact("from", fmt::format("{}", fmt::join(inputs, ", ")));
    for (const GraphNode& node : step.graph)
      add_fact(node.kind, fmt::format("{}: {}", node.name, node.definition));
    for (const auto& [label, fact] : facts_of(step)) add_fact(label, fact);
  }
  return out;
}

std::string steps_as_json(std::string_view pipeline, const std::vector<PlanStep>& steps) {
  const auto input_id = [&](std::size_t input) { return id_of(steps[input]); };
  const auto step_json = [&](const PlanStep& step) {
    Json json = Json::object({{"id", id_of(step)},
                              {"kind", name_of(step.kind)},
                              {"name", step.name},
                              {"inputs", Json::array(step.inputs, input_id)},
                              {"takes", name_of(step.takes)},
                              {"gives", name_of(step.gives)},
                              {"state", step.cost.state},
                              {"why", step.cost.why},
                              {"bounded", step.cost.bounded},
                              {"bound", step.cost.bound},
                              {"cheaper", Json::string_or_null(step.cost.cheaper)}});
    if (step.kind == StepKind::trigger) json.add("graph", graph_as_json(steps, step));
    if (const auto& measured = step.measured) {
      json.add("rows_in", measured->rows_in);
      json.add("state_bytes", measured->state_bytes);
      if (measured->memory_bytes) json.add("memory_bytes", *measured->memory_bytes);
      json.add("records_out", measured->records_out);
    }
    return json;
  };
  return Json::object({{"pipeline", pipeline}, {"steps", Json::array(steps, step_json)}}).dump();
}

std::string steps_as_dot(const std::vector<PlanStep>& steps) {
  constexpr std::size_t width = 56;
  std::string out = "digraph tidegate {\n  node [shape=box];\n";
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const PlanStep& step = steps[index];
    std::string label = dot_line(heading_of(step));
    for (const auto& [name, fact] : facts_of(step)) {
      for (const std::string& line : wrapped(fmt::format("{}: {}", name, fact), width))
        label += dot_line(line);
    }
    out += fmt::format("  step{} [label=\"{}\"{}];\n", index, label, step.cost.bounded ? "" : ", color=red");
    if (!step.inputs.empty())
      out += fmt::format("  step{} -> step{} [label=\"{}\"];\n", step.inputs.front(), index,
                         name_of(step.takes));
    out += graph_as_dot(steps, index);
  }
  return out + "}";
}

}  // namespace tidegate
