#include "scenarios/check/run_scenario.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "base/failure.hpp"
#include "base/time_text.hpp"
#include "scenarios/check/evaluate.hpp"
#include "scenarios/check/tracer.hpp"
#include "scenarios/cluster/cluster_simulation.hpp"
#include "scenarios/world/random_life.hpp"
#include "scenarios/world/simulation.hpp"

namespace tidegate {
namespace {

/// A crash lasts until its process starts again. The marks must be in order.
void extend_crashes(Trace& trace) {
  for (auto mark = trace.marks.begin(); mark != trace.marks.end(); ++mark) {
    if (!mark->fault || !mark->ends || mark->end) continue;
    const auto start = std::ranges::find(mark, trace.marks.end(), mark->ends, &Trace::Mark::starts);
    mark->end = start == trace.marks.end() ? trace.end : start->at;
  }
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || std::strchr("_-./", byte) != nullptr;
  };
  if (std::ranges::all_of(text, is_plain)) return (text.starts_with('-') ? "./" : "") + std::string(text);
  std::string word = "'";
  for (const char byte : text) word += byte == '\'' ? std::string(R"('\'')") : std::string(1, byte);
  return word + "'";
}

void write_run(const std::string& folder, const Scenario& scenario, const Logs& logs,
               const StoredFiles& files) {
  const auto write = [&](std::string name, std::string_view lines) {
    std::ranges::replace(name, '/', '_');
    write_file(fmt::format("{}/{}.jsonl", folder, name), lines);
  };
  for (const auto& [name, file] : files) write(name, file.bytes.view());
  for (std::size_t input = 0; input < logs.size(); ++input) {
    for (std::size_t partition = 0; partition < logs[input].size(); ++partition) {
      std::string lines;
      for (const LogEntry& entry : logs[input][partition]) lines.append(entry.line).push_back('\n');
      write(fmt::format("input-{}-{}", scenario.inputs[input].source.name, partition), lines);
    }
  }
}

void run_and_evaluate(std::span<const Expectation> left, const Scenario& scenario, const Schedule& schedule,
                      SimulatedRun& simulation, Trace& trace) {
  const auto evaluate_next = [&] {
    const auto later = std::ranges::upper_bound(left, left.front().at, {}, &Expectation::at);
    std::ranges::move(evaluate_expectations({left.begin(), later}, scenario, schedule, simulation),
                      std::back_inserter(trace.expectations));
    left = {later, left.end()};
  };
  try {
    while (!left.empty() && left.front().at.finite()) {
      simulation.run_through(left.front().at);
      evaluate_next();
    }
    simulation.finish();
    if (!left.empty()) evaluate_next();
  } catch (const std::exception& error) {
    trace.expectations.push_back(
        {"tidegate runs to the end", 0, false,
         fmt::format("it failed at {}: {}", format_duration(simulation.now() - scenario.start),
                     error.what())});
  }
}

std::unique_ptr<SimulatedRun> start_run(const Scenario& scenario, const Schedule& schedule) {
  if (scenario.cluster.nodes > 0) return std::make_unique<ClusterSimulation>(scenario, schedule);
  return std::make_unique<Simulation>(scenario, schedule);
}

ScenarioResult run_seed(const Scenario& script, const ScenarioOptions& options) {
  const bool chaotic = options.seeds > 0;
  const Schedule schedule = (chaotic ? chaotic_schedule : scripted_schedule)(script, options.seed);
  const Scenario scenario = chaotic ? with_random_life(script, schedule) : script;
  ScenarioResult result{.trace = {.title = scenario.file, .seed = options.seed, .start = scenario.start},
                        .command = fmt::format("tidegate sim {} --seed {}{}", shell_word(scenario.file),
                                               options.seed, chaotic ? " --seeds 1" : "")};
  const std::unique_ptr<SimulatedRun> run = start_run(scenario, schedule);
  SimulatedRun& simulation = *run;
  Tracer tracer(result.trace);
  if (options.traced)
    simulation.on_instant = [&](const Node& node) { tracer.sample_watermarks(node, simulation.now()); };
  const std::vector<Expectation> promise{{.kind = Expectation::Kind::promise, .text = "promise kept"}};
  run_and_evaluate(chaotic ? promise : scenario.expectations, scenario, schedule, simulation, result.trace);

  result.trace.end = simulation.now();
  result.trace.marks = simulation.marks();
  for (const SourcePlan& source : scenario.plans.front().sources) {
    if (chaotic && source.max_delay)
      result.trace.marks.push_back(
          {fmt::format("max_delay {} for {}", format_duration(*source.max_delay), source.name),
           scenario.start});
  }
  if (!chaotic) result.incidents = find_incidents(scenario, simulation.files());
  for (const Incident& incident : result.incidents) {
    const auto mark = [&](const std::string& what, std::optional<Duration> after) {
      if (after)
        result.trace.marks.push_back({what + " after " + format_duration(*after), incident.from + *after});
    };
    mark("alert for the " + incident.owner, incident.to_detect);
    mark("safe scoring", incident.to_safe_scoring);
  }
  std::ranges::stable_sort(result.trace.marks, {}, &Trace::Mark::at);
  extend_crashes(result.trace);
  result.faults = std::ranges::count_if(result.trace.marks, &Trace::Mark::fault);
  // A single process also marks its exits, which are results of faults and not faults themselves.
  if (scenario.cluster.nodes == 0) result.faults -= simulation.failures();
  for_each_decision(simulation.files(),
                    [&](std::string_view /*line*/, WriteOrigin /*origin*/) { ++result.decisions; });
  if (options.traced) tracer.add_triggers(scenario, schedule.logs, simulation.files());
  if (!options.out.empty()) write_run(options.out, scenario, schedule.logs, simulation.files());
  return result;
}

}  // namespace

bool ScenarioResult::passed() const {
  return std::ranges::all_of(trace.expectations, &Trace::Expectation::passed);
}

ScenarioResult run_scenario(const Scenario& scenario, const ScenarioOptions& options) {
  if (options.seeds == 0) return run_seed(scenario, options);
  ScenarioResult total;
  while (total.seeds < options.seeds && total.passed()) {
    ScenarioResult result = run_seed(scenario, {options.seed + total.seeds, 1});
    total = {std::move(result.trace), total.seeds + 1, total.decisions + result.decisions,
             total.faults + result.faults, std::move(result.command)};
  }
  if (options.traced || !options.out.empty())
    total.trace = run_seed(scenario, {total.trace.seed, 1, options.traced, options.out}).trace;
  return total;
}

void write_file(const std::string& path, std::string_view content) {
  std::error_code reported_below;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), reported_below);
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  if (!file) throw Failure(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
}

}  // namespace tidegate
