#include "plan/topology.hpp"

#include <algorithm>
#include "base/json_text.hpp"
#include "plan/derived_sources.hpp"
#include "plan/destinations.hpp"
#include "plan/finalize_plan.hpp"
#include "plan/history_groups.hpp"
#include "plan/trigger_program.hpp"

namespace tidegate {
namespace {

bool includes(const std::vector<std::string>& all, const std::vector<std::string>& some) {
  return std::all_of(some.begin(), some.end(), [&](const auto& field) {
    return std::find(all.begin(), all.end(), field) != all.end();
  });
}

void mark_deferred(const Plan& plan, const TriggerPlan& trigger, std::span<Need> needs) {
  if (std::ranges::none_of(trigger.needs, is_deferred)) return;
  const TriggerProgram program(plan, trigger);
  for (const DeferredNeed& deferred : program.deferred) {
    needs[deferred.need].is_deferred = true;
    needs[deferred.need].is_list = program.is_list[deferred.need];
    for (const std::size_t upstream : deferred.upstream) needs[upstream].feeds_chain = true;
  }
}

}  // namespace

Duration Need::oldest_read_offset() const {
  // With `upto`, the rows of the trigger's own time still have to be told apart.
  const Duration read = plan->upto == Upto::instant ? plan->shift : -Duration{1};
  return involves_notification(plan->until) ? std::min(read, -plan->tolerance) : read;
}

FeatureLayout feature_layout(const Plan& plan, std::size_t feature) {
  const FeaturePlan& definition = plan.features[feature];
  const SourcePlan& source = plan.sources[definition.source];
  const bool folds = !definition.aggregates.empty();
  FeatureLayout layout{.sliced = !source.slice.empty()};
  if (source.changelog == Changelog::append) {
    layout.shape = folds ? HistoryShape::window : HistoryShape::latest;
  } else if (source.primary_key.empty()) {
    layout.shape = HistoryShape::multiset;
  } else {
    layout.has_table_stage = !includes(source.primary_key, definition.key);
    const bool one_row = !layout.has_table_stage && includes(definition.key, source.primary_key);
    layout.shape = one_row && !folds ? HistoryShape::latest : HistoryShape::table;
  }

  for (const TriggerPlan& trigger : plan.triggers) {
    for (const NeedPlan& need : trigger.needs) {
      if (need.feature != feature || !involves_notification(need.until)) continue;
      if (need.match.record_fields.empty()) {
        layout.notifies = true;
      } else {
        layout.matches.push_back(need.match.record_fields);
      }
    }
  }
  layout.is_whole_value = !folds && (definition.store || !definition.values);
  const auto add_label = [&](const std::string& name) {
    layout.labels.push_back((layout.labels.empty() ? "{" : ",") + json_string(name) + ":");
  };
  for (const Aggregate& aggregate : definition.aggregates) add_label(aggregate.name);
  if (!folds && definition.values) std::ranges::for_each(*definition.values, add_label);
  std::sort(layout.matches.begin(), layout.matches.end());
  layout.matches.erase(std::unique(layout.matches.begin(), layout.matches.end()), layout.matches.end());
  return layout;
}

Topology::Topology(Plan validated, GateOptions how) : plan(std::move(validated)), options(std::move(how)) {
  for (std::size_t feature = 0; feature < plan.features.size(); ++feature) {
    features.push_back(feature_layout(plan, feature));
  }
  form_history_groups(*this);
  for (std::size_t trigger = 0; trigger < plan.triggers.size(); ++trigger) {
    const TriggerPlan& owner = plan.triggers[trigger];
    first_need.push_back(needs.size());
    first_rule.push_back(trigger == 0 ? 0 : first_rule.back() + plan.triggers[trigger - 1].rules.size());
    for (const NeedPlan& need : owner.needs) {
      const auto& matches = features[need.feature].matches;
      const std::size_t source = plan.features[need.feature].source;
      const bool is_own_log = root_source(plan, source) == root_source(plan, owner.source);
      needs.push_back({
          .plan = &need,
          .trigger = trigger,
          .source = source,
          .until = options.backfill ? Until::complete : need.until,
          .max_lag = options.backfill ? std::nullopt : need.max_lag,
          .waits_out_backlog = options.backfill || !owner.count_backlog,
          .reads_store = options.reads_stores && has_stored_values(plan.features[need.feature]),
          .own_stream = is_own_log && !plan.sources[source].from,
          .own_stream_via_trigger = is_own_log && plan.sources[source].from,
          .match = static_cast<std::size_t>(
              std::find(matches.begin(), matches.end(), need.match.record_fields) - matches.begin()),
      });
    }
    mark_deferred(plan, owner, std::span(needs).subspan(first_need.back()));
    lookups.push_back(form_lookups(*this, trigger));
  }
}

bool Topology::has_key(std::uint64_t hash) const {
  return !options.task || shard_of(hash, options.shards) == *options.task;
}

std::size_t Topology::task_of_partition(std::size_t source, std::size_t partition) const {
  const std::size_t place = options.layouts.empty() ? source : options.layouts.back().sources[source].place;
  return (place + partition) % options.shards;
}

std::size_t Topology::task_of_publisher(std::size_t feature) const {
  const std::size_t place =
      options.layouts.empty() ? feature : options.layouts.back().features[feature].place;
  return options.shards - 1 - place % options.shards;
}

std::size_t Topology::task_of_table_stage(std::size_t feature) const {
  const std::size_t place = options.layouts.empty() ? row_set_of(feature).features.front()
                                                    : options.layouts.back().features[feature].rows.place;
  return options.shards - 1 - place % options.shards;
}

std::size_t Topology::task_of_finalized(std::size_t table) const {
  if (const auto& output = plan.finalize[table]->output; output && *output >= output::first_feature)
    return task_of_publisher(*output - output::first_feature);
  return (options.layouts.empty() ? table : options.layouts.back().tables[table].place) % options.shards;
}

void Topology::take_rules(const Plan& changed) {
  for (std::size_t number = 0; number < plan.triggers.size(); ++number) {
    TriggerPlan& trigger = plan.triggers[number];
    trigger.derive = changed.triggers[number].derive;
    trigger.rules = changed.triggers[number].rules;
    trigger.otherwise = changed.triggers[number].otherwise;
    if (number > 0) first_rule[number] = first_rule[number - 1] + plan.triggers[number - 1].rules.size();
  }
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    if (plan.sources[source].fields != changed.sources[source].fields)
      plan.sources[source].fields = changed.sources[source].fields;
  }
  plan.version = changed.version;
}

SavedRowSets Topology::describe_row_sets() const {
  SavedRowSets all;
  for (std::size_t feature = 0; feature < features.size(); ++feature)
    all[plan.features[feature].name] = {row_set_of(feature).name, row_set_of(feature).columns};
  return all;
}

Duration correction_window(const Topology& topology, const FeaturePlan& feature) {
  Duration longest{0};
  if (topology.plan.outputs.corrections.empty()) return longest;
  for (const Need& need : topology.needs) {
    if (&topology.plan.features[need.plan->feature] != &feature) continue;
    const Duration expire_after = topology.plan.triggers[need.trigger].expire_after;
    const Duration early = std::min(need.plan->shift, Duration{0});
    longest = std::max(longest, expire_after == forever ? forever : expire_after - early);
  }
  return longest;
}

}  // namespace tidegate
