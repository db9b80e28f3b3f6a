#include "runtime/node/rule_change.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "actors/inspect/recent_output.hpp"
#include "connectors/file/path_patterns.hpp"
#include "plan/finalize_plan.hpp"
#include "plan/fingerprint.hpp"
#include "plan/trigger_program.hpp"
#include "runtime/node/node_parts.hpp"
#include "runtime/node/source_startup.hpp"

namespace tidegate {
namespace {

void check_only_rules_differ(const Plan& running, const Plan& changed) {
  if (changed.fixed_settings != running.fixed_settings)
    throw UsageError("more than `rules`, `otherwise` and `derive` has changed, which takes a restart");
  const std::vector<std::string> before = fingerprints_of(running).features;
  const std::vector<std::string> after = fingerprints_of(changed).features;
  for (std::size_t feature = 0; feature < before.size(); ++feature) {
    if (before[feature] == after[feature]) continue;
    throw UsageError(fmt::format(
        "the feature `{}` is computed from derived values that have changed, so a restart has to rebuild it",
        running.features[feature].name));
  }
  for (std::size_t trigger = 0; running.flat && trigger < running.triggers.size(); ++trigger) {
    const TriggerPlan& old = running.triggers[trigger];
    const TriggerPlan& now = changed.triggers[trigger];
    if (old.has_output && (old.derive != now.derive || has_verdicts(old) != has_verdicts(now)))
      throw UsageError(
          fmt::format("the columns of `{}` in a flat output may change, which takes a restart", old.name));
  }
}

/// A reader takes only the named fields from a message's key and headers, and types only those in CSV.
StartedSource open_with_new_fields(const NodeParts& node, const SourcePlan& changed, std::size_t source) {
  const Plan& plan = node.topology->plan;
  if (node.repairs->isolates(source))
    throw UsageError(fmt::format("`{}` is being repaired; try again when that is over", changed.name));
  if (std::ranges::any_of(plan.finalize, [&](const auto& table) { return table->source == source; }))
    throw UsageError(fmt::format(
        "the rules name other fields of `{}`, which finalizes a table; that takes a restart", changed.name));
  ReadOptions reading = read_options(*node.topology, source, node.options);
  for (const InputPartition& partition : node.feeder->partitions()) {
    if (partition.source != source) continue;
    if (partition.number == 0 && changed.history.until.finite() && partition.last_read < history_end)
      throw UsageError(
          fmt::format("the `history` of `{}` is being read; try again when the node is ready", changed.name));
    reading.resume.push_back({partition.reader->cursor(), false, partition.last_read});
  }
  try {
    StartedSource opened{node.environment.open_source(changed, std::move(reading))};
    opened.partitions = opened.reader->discover();
    return opened;
  } catch (const Failure& failure) {
    throw UsageError(failure.what());
  }
}

}  // namespace

void change_rules(NodeParts& node, const Plan& changed) {
  const Plan& running = node.topology->plan;
  check_only_rules_differ(running, changed);
  std::map<std::size_t, StartedSource> reopened;
  for (std::size_t source = 0; source < running.sources.size(); ++source) {
    const SourcePlan& plan = changed.sources[source];
    if (!plan.from && !reads_pipe(plan) && plan.fields != running.sources[source].fields)
      reopened.emplace(source, open_with_new_fields(node, plan, source));
  }
  // No commit may be under way on another thread while the plan changes.
  if (node.checkpoints->is_needed()) node.checkpoints->checkpoint_now();
  node.feeder->drain();
  node.topology->take_rules(changed);
  node.gate->take_new_rules();
  node.feeder->watch_fields_anew();
  node.monitor->take_new_rules();
  // `why` would explain the recent decisions by rules that did not make them.
  if (RecentOutput* recent = node.shared_status->recent_output()) recent->forget_lines();
  for (auto& [source, opened] : reopened) {
    node.feeder->replace_readers(source, std::move(opened.partitions));
    node.sources[source] = std::move(opened.reader);
  }
  if (node.store) node.checkpoints->checkpoint_now();
}

}  // namespace tidegate
