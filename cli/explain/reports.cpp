#include "cli/explain/reports.hpp"

#include <fmt/format.h>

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
  }
  return facts;
}

std::string heading_of(const PlanStep& step) {
  return fmt::format("{}: {} -> {}", title_of(step), name_of(step.takes), name_of(step.gives));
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
    if (const auto& measured = step.measured) {
      json.add("rows_in", measured->rows_in);
      json.add("state_bytes", measured->state_bytes);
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
    for (const std::size_t input : step.inputs) {
      const bool answers = input != step.inputs.front();
      out += fmt::format("  step{} -> step{} [label=\"{}\"{}];\n", input, index,
                         answers ? "answers" : name_of(step.takes), answers ? ", style=dashed" : "");
    }
  }
  return out + "}";
}

}  // namespace tidegate
