#include "scenarios/script/scenario.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/failure.hpp"
#include "base/time_text.hpp"
#include "config/load.hpp"
#include "plan/destinations.hpp"
#include "plan/finalize_plan.hpp"
#include "plan/flat_plan.hpp"
#include "scenarios/script/cluster_reader.hpp"
#include "scenarios/script/readers.hpp"
#include "scenarios/script/values.hpp"

namespace tidegate {
namespace {

namespace fs = std::filesystem;

constexpr ArrivalTime first_of_2026{1'767'225'600'000'000'000};

/// Cuts a plan off from its files, topics and stores.
void isolate(Plan& plan) {
  name_outputs(plan);
  plan.kafka = {};
  for (FeaturePlan& feature : plan.features) {
    if (feature.publish) feature.publish->store.reset();
    if (feature.store) feature.store->assumes_found = true;
  }
  redirect_finalized(plan, "");
  detach_catalogs(plan);
  // The logs are empty at the first start.
  for (TriggerPlan& trigger : plan.triggers) trigger.starts_at_latest = false;
  // Expectations read lines.
  for (auto& shared : plan.finalize) {
    FinalizePlan table = *shared;
    table.is_parquet = false;
    shared = std::make_shared<const FinalizePlan>(std::move(table));
  }
  for (SourcePlan& source : plan.sources) {
    source.kafka.clear();
    source.arrival.clear();
    // A scenario gives all the records.
    source.history = {};
    if (source.format == Format::debezium) continue;
    // Records are made as JSON with RFC 3339 times, whatever the real ones look like.
    source.format = Format::jsonl;
    source.time_rules.format.clear();
    if (source.time.empty() && !source.from) source.time = "time";
  }
}

std::size_t partitions_of(const SourcePlan& source) {
  std::size_t count = std::max<std::size_t>(source.paths.size(), 1);
  for (const auto& [slice, partitions] : source.slices) {
    for (const std::size_t partition : partitions) count = std::max(count, partition + 1);
  }
  return count;
}

class ScriptReader {
 public:
  explicit ScriptReader(Scenario& scenario) : scenario_(scenario), cluster_(scenario) {}

  void read(Statement& in) {
    const Token first = in.peek();
    const std::string_view word =
        in.choose({"pipeline", "clock", "partitions", "checkpoint", "nodes", "at", "from", "expect"});
    if (scenario_.plans.empty() != (word == "pipeline"))
      in.fail(first, "a scenario has one `pipeline FILE`, as its first statement");
    if (word == "pipeline") add_plan(in);
    if (word == "clock") read_clock(in, first);
    if (word == "partitions") read_partitions(in);
    if (word == "checkpoint") {
      in.choose({"every"});
      scenario_.checkpoint_every = in.positive_duration(in.take("a duration"));
    }
    if (word == "nodes") cluster_.read_size(in, first);
    if (word == "at") read_instant(in);
    if (word == "from") read_period(in);
    if (word == "expect")
      scenario_.expectations.push_back(read_expectation(in, ArrivalTime::max(), scenario_));
    has_used_clock_ |= word == "at" || word == "from" || word == "expect";
    in.finish();
  }

  /// Sorts the steps by time, and rejects impossible ones, such as starting a process that is running.
  void finish() {
    std::ranges::stable_sort(scenario_.expectations, {}, &Expectation::at);
    std::ranges::stable_sort(scenario_.repairs, {}, &ScriptedRepair::at);
    std::ranges::stable_sort(steps_, {}, [](const Placed& placed) { return placed.step.at; });
    cluster_.finish();
    std::ranges::stable_sort(scenario_.operations, {}, &Operation::at);
    if (scenario_.cluster.nodes > 0 &&
        std::ranges::count(scenario_.operations, Operation::Kind::reload, &Operation::kind) > 0)
      throw UsageError(scenario_.file + ": a cluster takes a new pipeline with `apply`, not with `reload`");
    if (scenario_.cluster.nodes > 0 && !steps_.empty())
      steps_.front().fail("this step is for one process", "in a cluster, name a node: `at 5s node 1 crash`");
    const Placed* last = nullptr;
    for (const Placed& placed : steps_) {
      scenario_.steps.push_back(placed.step);
      const ProcessStep::Kind kind = placed.step.kind;
      if (kind == ProcessStep::Kind::bad_writes || kind == ProcessStep::Kind::bad_syncs) continue;
      const bool starts = kind == ProcessStep::Kind::start || kind == ProcessStep::Kind::backfill;
      if (last == nullptr) scenario_.starts_running = !starts;
      if (last != nullptr && last->step.kind == ProcessStep::Kind::backfill)
        placed.fail("a backfill runs to the end, so nothing can follow it");
      if (last != nullptr && kind != ProcessStep::Kind::redeploy && starts != ends_process(last->step.kind)) {
        placed.fail(fmt::format("tidegate is {} running, after line {}", starts ? "already" : "not",
                                last->word.line));
      }
      last = &placed;
    }
    if (last != nullptr && ends_process(last->step.kind))
      last->fail("tidegate is never started again", "add `at TIME start`");
  }

 private:
  struct Placed {
    ProcessStep step;
    const Statement* statement;
    Token word;

    [[noreturn]] void fail(std::string_view cause, std::string_view hint = {}) const {
      statement->fail(word, cause, hint);
    }
  };

  static bool ends_process(ProcessStep::Kind kind) {
    return kind == ProcessStep::Kind::stop || kind == ProcessStep::Kind::crash ||
           kind == ProcessStep::Kind::power_loss;
  }

  std::size_t add_plan(Statement& in) {
    Plan& plan =
        scenario_.plans.emplace_back(load_pipeline(read_file_name(in, "a pipeline file", scenario_)));
    isolate(plan);
    for (const SourcePlan& source : plan.sources) {
      const auto is_same = [&](const Input& input) { return input.source.name == source.name; };
      if (!source.from && std::ranges::none_of(scenario_.inputs, is_same))
        scenario_.inputs.push_back({source, partitions_of(source)});
    }
    return scenario_.plans.size() - 1;
  }

  void read_clock(Statement& in, Token first) {
    if (has_used_clock_) in.fail(first, "the clock is set too late", "move this line above the first step");
    const Token word = in.take("a date, such as 2026-01-01T10:00:00Z");
    const TimeReader times({});
    const auto time = times.read(word.text);
    if (!time) in.fail(word, times.explain(word.text));
    if (!(*time + std::chrono::years{50}).finite()) in.fail(word, "this is too close to the end of time");
    scenario_.start = {time->nanos};
  }

  void read_partitions(Statement& in) {
    constexpr std::int64_t most = 1024;
    Input& input = scenario_.inputs[read_target(in, scenario_).input];
    input.partitions = in.integer(in.take("a count"), static_cast<std::int64_t>(input.partitions), most);
  }

  ArrivalTime read_time(Statement& in) const {
    return scenario_.start + in.duration(in.take("a time, such as 5s"));
  }

  void read_instant(Statement& in) {
    const ArrivalTime at = read_time(in);
    const Token word = in.peek();
    ProcessStep step{.at = at, .label = in.rest()};
    const std::string_view verb =
        in.choose({"send", "watermark", "expect", "repair", "start", "backfill", "redeploy", "stop", "crash",
                   "power-loss", "node", "reload", "apply", "erase"});
    if (verb == "reload" || verb == "apply" || verb == "erase")
      return read_operation(in, verb, {.at = at, .label = step.label});
    if (verb == "node") return cluster_.read_step(in, word, {at, at});
    if (verb == "send" || verb == "watermark")
      return scenario_.generators.push_back(read_generator_spec(in, verb, {at, at}, scenario_));
    if (verb == "expect") return scenario_.expectations.push_back(read_expectation(in, at, scenario_));
    if (verb == "repair") return scenario_.repairs.push_back(read_repair(in, at, scenario_));
    step.kind = static_cast<ProcessStep::Kind>(
        in.one_of(word, "step", {"start", "backfill", "redeploy", "stop", "crash", "power-loss"}));
    if (step.kind == ProcessStep::Kind::redeploy) {
      step.plan = add_plan(in);
      step.allow_state_loss = !in.done() && !in.choose({"allow-state-loss"}).empty();
    }
    steps_.push_back({step, &in, word});
  }

  void read_operation(Statement& in, std::string_view verb, Operation operation) {
    if (verb == "erase") {
      const Token word = in.take("FIELD=VALUE");
      const std::size_t mark = word.text.find('=');
      if (mark == 0 || mark == std::string_view::npos || mark + 1 == word.text.size())
        in.fail(word, "this names no field and value", "write it as card=c-1");
      operation.field = word.text.substr(0, mark);
      operation.value = word.text.substr(mark + 1);
    } else {
      operation.kind = verb == "reload" ? Operation::Kind::reload : Operation::Kind::apply;
      operation.plan = add_plan(in);
    }
    scenario_.operations.push_back(std::move(operation));
  }

  void read_period(Statement& in) {
    const ArrivalTime from = read_time(in);
    in.choose({"to"});
    const Token end = in.peek();
    const Period when{from, read_time(in)};
    if (when.to <= when.from) in.fail(end, "the period must end after it starts");
    const Token word = in.peek();
    const std::string label = in.rest();
    const std::string_view verb = in.choose({"traffic", "echo", "heartbeat", "stall", "duplicate", "reorder",
                                             "disk", "node", "links", "commits", "writer"});
    if (verb == "node" || verb == "links" || verb == "commits") return cluster_.read_step(in, word, when);
    if (verb == "traffic" || verb == "echo" || verb == "heartbeat" || verb == "writer")
      return scenario_.generators.push_back(read_generator_spec(in, verb, when, scenario_));
    if (verb != "disk") return scenario_.input_faults.push_back(read_input_fault(in, verb, when, scenario_));
    in.choose({"fails"});
    const ProcessStep::Kind kind = in.choose({"writes", "syncs"}) == "writes" ? ProcessStep::Kind::bad_writes
                                                                              : ProcessStep::Kind::bad_syncs;
    steps_.push_back({{.kind = kind, .at = when.from, .end = when.to, .label = label}, &in, word});
  }

  Scenario& scenario_;
  ClusterReader cluster_;
  std::vector<Placed> steps_;
  bool has_used_clock_ = false;
};

}  // namespace

Scenario load_scenario(const std::string& file) {
  if (std::error_code absent; fs::is_directory(file, absent))
    throw UsageError(fmt::format("{} is a folder; name its scenarios: {}", file,
                                 (fs::path(file) / "*.scenario").string()));
  const std::string text = read_small_file(file, "scenario");

  Scenario scenario{.file = file, .start = first_of_2026};
  std::vector<Statement> statements = Statement::split(file, text);
  if (statements.empty())
    throw UsageError(fmt::format("{}:1:1: the scenario is empty; start with `pipeline FILE`", file));
  ScriptReader reader(scenario);
  for (Statement& statement : statements) reader.read(statement);
  reader.finish();
  return scenario;
}

}  // namespace tidegate
