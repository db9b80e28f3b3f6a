#include "cli/explain/measure.hpp"

#include "base/failure.hpp"
#include "base/temporary_folder.hpp"
#include "cli/explain/counting_disk.hpp"
#include "plan/finalize_plan.hpp"
#include "plan/topology.hpp"
#include "runtime/node/drive.hpp"
#include "runtime/node/node.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate {
namespace {

constexpr const char* decisions = "decisions";
constexpr const char* diverted = "diverted";

std::string output_of(const FeaturePlan& feature) {
  return "feature-" + feature.name;
}

Plan with_own_outputs(Plan plan) {
  plan.outputs = {.decisions = decisions, .diverted = diverted};
  plan.finalize.clear();
  for (TriggerPlan& trigger : plan.triggers) trigger.has_output = true;
  for (FeaturePlan& feature : plan.features) {
    if (feature.publish) feature.publish->path = output_of(feature);
  }
  return plan;
}

StepKind step_of_stream(std::string_view kind) {
  if (kind == stream::table_log || kind == stream::table_runs || kind == stream::table_run)
    return StepKind::table;
  if (kind == stream::rows_log || kind == stream::rows_runs || kind == stream::rows_run ||
      kind == stream::progress || kind == stream::cold_run || kind == stream::cold_runs)
    return StepKind::feature;
  if (kind == stream::feed || kind == stream::published) return StepKind::publisher;
  if (kind == stream::dedup) return StepKind::dedup;
  return kind == stream::held ? StepKind::trigger : StepKind::source;
}

/// Works out each step's rows in and records out from the counters of a finished backfill.
struct StepTraffic {
  const Plan& plan;
  const RunResult& result;
  const CountingDisk& outputs;

  std::uint64_t published(std::size_t feature) const {
    return outputs.counts(output_of(plan.features[feature])).records;
  }
  std::uint64_t changes(std::size_t feature) const {
    return published(feature) - outputs.counts(output_of(plan.features[feature])).retractions;
  }
  std::uint64_t decided(const TriggerPlan& trigger) const {
    const auto number = static_cast<std::size_t>(&trigger - plan.triggers.data());
    return outputs.counts(decisions).by_trigger.of(number) + outputs.counts(diverted).by_trigger.of(number);
  }
  std::uint64_t landed(std::size_t table) const {
    return result.sources[plan.finalize[table]->land.value_or(0)].used;
  }

  std::uint64_t answers(std::size_t feature) const {
    std::uint64_t count = 0;
    for (const TriggerPlan& trigger : plan.triggers) {
      for (const NeedPlan& need : trigger.needs) count += need.feature == feature ? decided(trigger) : 0;
    }
    return count;
  }

  Measurement of(const PlanStep& step) const {
    const std::size_t owner = step.owner;
    const Counters& counters = result.counters;
    switch (step.kind) {
      case StepKind::source:
        return {result.sources[owner].used + result.sources[owner].rejected, 0, result.sources[owner].used};
      case StepKind::table:
        return {counters.table_rows.of(owner), 0, counters.feature_rows.of(owner)};
      case StepKind::feature:
        return {counters.feature_rows.of(owner), 0, answers(owner) + changes(owner)};
      case StepKind::publisher:
        return {changes(owner), 0, published(owner)};
      case StepKind::land:
        return {landed(owner), 0, landed(owner)};
      case StepKind::dedup:
      case StepKind::trigger:
        break;
    }
    // A backfill decides every trigger that is not dropped.
    const std::uint64_t kept = decided(plan.triggers[owner]);
    return {kept + (step.kind == StepKind::dedup ? counters.duplicates.of(owner) : 0), 0, kept};
  }
};

}  // namespace

void measure(const Plan& plan, std::vector<PlanStep>& steps) {
  const TemporaryFolder folder("measure");
  CountingDisk outputs;
  // Only the last checkpoint is measured. The others keep a long run's journals out of memory.
  std::vector<std::uint64_t> memory(plan.features.size());
  const auto note_memory = [&](const Node& node) {
    const Topology& running = node.topology();
    for (std::size_t feature = 0; feature < memory.size(); ++feature) {
      const RowSet& rows = running.row_set_of(feature);
      memory[feature] =
          std::max(memory[feature], running.options.memory->usage_of(&rows).memory / rows.features.size());
    }
  };
  const RunOptions options{.state = folder.path() + "/state",
                           .checkpoint_every = std::chrono::seconds{10},
                           .measures = true,
                           .disk = &outputs,
                           .on_progress = note_memory};
  const RunResult result = replay(with_own_outputs(plan), options);
  if (result.interrupted) throw Failure("the measurement was interrupted");
  fail_if_unusable(plan, result);

  const auto streams = SnapshotStore(options.state, SnapshotStore::Access::read).streams();
  const StepTraffic traffic{plan, result, outputs};
  const Topology topology(plan, {});
  for (PlanStep& step : steps) {
    Measurement measured = traffic.of(step);
    const bool has_rows = step.kind == StepKind::table || step.kind == StepKind::feature;
    const std::string& owner = has_rows ? topology.row_set_of(step.owner).name : step.name;
    for (const auto& [name, size] : streams) {
      const stream::Parts parts = stream::split(name);
      if (parts.owner == owner && step_of_stream(parts.kind) == step.kind) measured.state_bytes += size.bytes;
    }
    // Features that share rows get equal parts of them, so that the sizes add up.
    if (has_rows) measured.state_bytes /= topology.row_set_of(step.owner).features.size();
    if (step.kind == StepKind::feature) measured.memory_bytes = memory[step.owner];
    step.measured = measured;
  }
}

}  // namespace tidegate
