#include "cli/explain/reports.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/json_text.hpp"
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
  std::string out = fmt::format(R"({{"pipeline":{},"steps":[)", json_string(pipeline));
  for (const PlanStep& step : steps) {
    std::vector<std::string> inputs;
    inputs.reserve(step.inputs.size());
    for (const std::size_t input : step.inputs) inputs.push_back(json_string(id_of(steps[input])));
    const Cost& cost = step.cost;
    out +=
        fmt::format(R"({}{{"id":{},"kind":"{}","name":{},"inputs":[{}],"takes":"{}","gives":"{}",)",
                    &step == steps.data() ? "" : ",", json_string(id_of(step)), name_of(step.kind),
                    json_string(step.name), fmt::join(inputs, ","), name_of(step.takes), name_of(step.gives));
    out += fmt::format(R"("state":{},"why":{},"bounded":{},"bound":{},"cheaper":{})", json_string(cost.state),
                       json_string(cost.why), cost.bounded, json_string(cost.bound),
                       cost.cheaper.empty() ? "null" : json_string(cost.cheaper));
    if (const auto& seen = step.measured) {
      out += fmt::format(R"(,"rows_in":{},"state_bytes":{},"records_out":{})", seen->rows_in,
                         seen->state_bytes, seen->records_out);
    }
    out += '}';
  }
  return out + "]}";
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
