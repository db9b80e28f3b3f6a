#include "cli/explain/steps.hpp"

#include <algorithm>

#include "cli/explain/costs.hpp"
#include "plan/derived_sources.hpp"
#include "plan/topology.hpp"

namespace tidegate {

std::vector<PlanStep> steps_of(const Plan& plan) {
  std::vector<PlanStep> steps;
  // A source's step has the source's own index.
  for (std::size_t index = 0; index < plan.sources.size(); ++index) {
    const SourcePlan& source = plan.sources[index];
    steps.push_back({StepKind::source,
                     index,
                     source.name,
                     {},
                     source.changelog,
                     source.changelog,
                     source_cost(plan, index)});
  }
  const auto add = [&](StepKind kind, std::size_t owner, const std::string& name, std::size_t input,
                       Changelog gives, Cost cost) {
    steps.push_back({kind, owner, name, {input}, steps[input].gives, gives, std::move(cost)});
    return steps.size() - 1;
  };

  std::vector<std::size_t> histories;
  for (std::size_t index = 0; index < plan.features.size(); ++index) {
    const FeaturePlan& feature = plan.features[index];
    std::size_t input = feature.source;
    if (feature_layout(plan, index).has_table_stage) {
      input = add(StepKind::table, index, feature.name, input, steps[input].gives, table_cost(plan, index));
    }
    const Changelog gives = feature.tumble ? Changelog::append : Changelog::upsert;
    histories.push_back(add(StepKind::feature, index, feature.name, input, gives, history_cost(plan, index)));
    if (!feature.publish) continue;
    add(StepKind::publisher, index, feature.name, histories.back(), feature.publish->changelog,
        publisher_cost(plan.sources[feature.source], feature, *feature.publish));
  }

  for (std::size_t index = 0; index < plan.triggers.size(); ++index) {
    const TriggerPlan& trigger = plan.triggers[index];
    std::size_t input = trigger.source;
    if (trigger.dedup) {
      input = add(StepKind::dedup, index, trigger.name, input, Changelog::append, dedup_cost(trigger));
    }
    add(StepKind::trigger, index, trigger.name, input, Changelog::append, trigger_cost(plan, trigger));
    steps.back().graph = graph_of(plan, trigger);
    std::vector<std::size_t>& inputs = steps.back().inputs;
    for (const NeedPlan& need : trigger.needs) {
      if (std::ranges::find(inputs, histories[need.feature]) == inputs.end()) {
        inputs.push_back(histories[need.feature]);
      }
    }
  }
  for (std::size_t step = 0; step < steps.size(); ++step) {
    if (steps[step].kind != StepKind::trigger) continue;
    for (const std::size_t source : sources_from(plan, steps[step].owner))
      steps[source].inputs.push_back(step);
  }
  for (std::size_t index = 0; index < plan.finalize.size(); ++index) {
    const FinalizePlan& table = *plan.finalize[index];
    if (table.land) add(StepKind::land, index, table.name, *table.land, Changelog::append, land_cost(table));
  }
  return steps;
}

}  // namespace tidegate
