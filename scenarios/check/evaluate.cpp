#include "scenarios/check/evaluate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "runtime/repair/repairs.hpp"
#include "scenarios/check/line_check.hpp"
#include "scenarios/check/markers.hpp"
#include "scenarios/check/promise.hpp"

namespace tidegate {
namespace {

using Miss = std::optional<std::string>;

Miss evaluate_count(const Expectation& expected, std::size_t count) {
  if (holds(static_cast<double>(count), expected.relation, expected.figure)) return std::nullopt;
  return std::to_string(count);
}

Miss evaluate_watermark(const Expectation& expected, const Scenario& scenario, const Node& node) {
  const Target& target = expected.target;
  const std::string& name = scenario.inputs[target.input].source.name;
  const std::vector<SourcePlan>& sources = node.topology().plan.sources;
  const auto source = std::ranges::find(sources, name, &SourcePlan::name);
  if (source == sources.end()) return fmt::format("the running pipeline has no source `{}`", name);
  const SourceProgress& progress = node.feeder().sources()[source - sources.begin()].progress;
  const std::string slice = target.slice.value_or("");
  EventTime watermark = progress.watermark(slice);
  if (target.partition) {
    if (*target.partition >= progress.partitions().size()) return "nothing has been heard of that partition";
    const Progress& partition = progress.partitions()[*target.partition];
    watermark = partition.reader.ended ? EventTime::max() : partition.watermarks.of(slice);
  }
  if (holds(watermark, expected.relation, expected.watermark)) return std::nullopt;
  return describe_time(watermark, scenario.start);
}

Miss evaluate_repair(const Expectation& expected, const Scenario& scenario, const Node& node) {
  const RepairReport report = node.repairs().handle(repair_of(expected.target, scenario));
  if (!report.refusal.empty()) return report.refusal;
  FieldReader fields;
  LineCheck check(expected, fields, scenario.start);
  const Bytes json(as_json(report));
  ensure(fields.read(json.view()) == nullptr, "a repair's report is not JSON");
  check.observe(expected.at);
  return check.conclude();
}

Miss evaluate_state(const Expectation& expected, const Scenario& scenario, const Schedule& schedule,
                    const SimulatedRun& simulation) {
  using Kind = Expectation::Kind;
  if (expected.kind == Kind::promise) return find_violation(scenario, schedule.logs, simulation);
  if (expected.kind == Kind::failures) return evaluate_count(expected, simulation.failures());
  if (expected.kind == Kind::markers)
    return evaluate_count(expected, count_markers(simulation.files(), expected.folder));
  if (expected.kind == Kind::finalized) {
    const EventTime watermark = finalized_through(simulation.files(), expected.folder);
    return holds(watermark, expected.relation, expected.watermark) ? Miss()
                                                                   : describe_time(watermark, scenario.start);
  }
  const std::vector<const Node*> nodes = simulation.nodes();
  if (nodes.empty()) return scenario.cluster.nodes > 0 ? "a task is not running" : "tidegate is not running";
  if (expected.kind == Kind::repair) return evaluate_repair(expected, scenario, *nodes.front());
  if (expected.kind != Kind::held) return evaluate_watermark(expected, scenario, *nodes.front());
  std::size_t held = 0;
  for (const Node* node : nodes) held += node->feeder().status().held;
  return evaluate_count(expected, held);
}

}  // namespace

std::vector<Trace::Expectation> evaluate_expectations(std::span<const Expectation> expectations,
                                                      const Scenario& scenario, const Schedule& schedule,
                                                      const SimulatedRun& simulation) {
  FieldReader fields;
  std::vector<LineCheck> checks;
  checks.reserve(expectations.size());
  std::map<std::string, std::vector<LineCheck*>> by_output;
  for (const Expectation& expected : expectations) {
    LineCheck& check = checks.emplace_back(expected, fields, scenario.start);
    for (const std::string& output : expected.outputs) by_output[output].push_back(&check);
  }
  for (const auto& output : by_output) {
    for_each_line(simulation.files(), output.first, [&](std::string_view line, WriteOrigin origin) {
      ensure(fields.read(line) == nullptr, "an output's line is not JSON");
      for (LineCheck* check : output.second) check->observe(origin.at);
    });
  }

  std::vector<Trace::Expectation> verdicts;
  for (std::size_t index = 0; index < expectations.size(); ++index) {
    const Expectation& expected = expectations[index];
    const Miss miss = expected.outputs.empty() ? evaluate_state(expected, scenario, schedule, simulation)
                                               : checks[index].conclude();
    verdicts.push_back({expected.text, expected.line, !miss, miss.value_or("")});
  }
  return verdicts;
}

}  // namespace tidegate
