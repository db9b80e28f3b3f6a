#include "scenarios/world/random_life.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/time_text.hpp"
#include "plan/agreed_settings.hpp"
#include "plan/derived_sources.hpp"
#include "scenarios/world/random.hpp"

namespace tidegate {
namespace {

void add_max_delay(Scenario& scenario, const Logs& logs, Duration length, Random& random) {
  const std::size_t input = random.below(logs.size());
  Plan& plan = scenario.plans.front();
  const auto has_one = [](const SourcePlan& source) { return source.max_delay.has_value(); };
  if (std::ranges::any_of(plan.sources, has_one)) return;
  Duration longest{0};
  bool knows_all = true;
  for (const Log& log : logs[input]) {
    for (const LogEntry& entry : log) {
      if (entry.time.finite()) longest = std::max(longest, Duration{entry.arrival.nanos - entry.time.nanos});
      knows_all &= entry.time.finite() || entry.is_watermark || !entry.line.starts_with('{');
    }
  }
  // The partitions are looked at five times in each such span, so a short one makes a run slow.
  const Duration promised = std::max(random.chance(0.5) ? longest : random.up_to(longest / 4), length / 40);
  std::ranges::find(plan.sources, scenario.inputs[input].source.name, &SourcePlan::name)->max_delay =
      promised;
  scenario.keeps_max_delay = knows_all && promised >= longest;
}

/// Returns what it has done, or nothing if the plan has no such part.
std::string edit_rules(Plan& plan, Random& random) {
  if (plan.triggers.empty()) return {};
  TriggerPlan& trigger = plan.triggers[random.below(plan.triggers.size())];
  if (trigger.rules.size() < 2) return {};
  std::ranges::reverse(trigger.rules);
  return fmt::format("the rules of {} in reverse", trigger.name);
}

std::string edit_features(Plan& plan, Random& random) {
  if (plan.triggers.empty()) return {};
  TriggerPlan& trigger = plan.triggers[random.below(plan.triggers.size())];
  if (trigger.needs.empty()) return {};
  NeedPlan need = trigger.needs[random.below(trigger.needs.size())];
  FeaturePlan feature = plan.features[need.feature];
  const bool has_windows =
      std::ranges::any_of(feature.aggregates, [](const Aggregate& one) { return one.window.has_value(); });
  const bool is_resized = feature.window && !has_windows;
  if (is_resized) feature.window = random.chance(0.5) ? *feature.window / 2 : *feature.window * 2;
  // Other triggers' derived values, and the features that count them, rest on the needs of a feeding trigger.
  const auto is_derived = [](const SourcePlan& source) { return source.from.has_value(); };
  if (is_resized && !feature.publish && std::ranges::none_of(plan.sources, is_derived) &&
      random.chance(0.5)) {
    plan.features[need.feature] = feature;
    return fmt::format("a window of {} for {}", format_duration(*feature.window), feature.name);
  }
  feature.publish.reset();
  need.name = feature.name = fmt::format("{}_{}", feature.name, plan.features.size());
  need.feature = plan.features.size();
  plan.features.push_back(std::move(feature));
  trigger.needs.push_back(std::move(need));
  return fmt::format("the new need {} of {}", plan.features.back().name, trigger.name);
}

void add_edit(Scenario& scenario, ArrivalTime at, Random& random) {
  Plan plan = scenario.plans.back();
  std::string what = random.chance(0.5) ? edit_rules(plan, random) : "";
  const bool reloads = !what.empty() && scenario.cluster.nodes == 0;
  if (what.empty()) what = edit_features(plan, random);
  if (what.empty()) return;
  plan.version = version_of(plan);
  scenario.operations.push_back({.kind = reloads ? Operation::Kind::reload : Operation::Kind::apply,
                                 .at = at,
                                 .plan = scenario.plans.size(),
                                 .label = fmt::format("{} with {}", reloads ? "reload" : "apply", what)});
  scenario.plans.push_back(std::move(plan));
}

void add_erasure(Scenario& scenario, const Logs& logs, ArrivalTime at, Random& random) {
  const Plan& plan = scenario.plans.front();
  if (plan.features.empty()) return;
  const FeaturePlan& feature = plan.features[random.below(plan.features.size())];
  const std::vector<Log>& partitions =
      logs[input_named(scenario, plan.sources[root_source(plan, feature.source)].name)];
  const Log& log = partitions[random.below(partitions.size())];
  if (log.empty() || feature.key.empty()) return;
  const std::string& field = feature.key[random.below(feature.key.size())];
  const std::string value = Json::parse(log[random.below(log.size())].line).value_or(Json())[field].string();
  if (!value.empty())
    scenario.operations.push_back(
        {.at = at, .field = field, .value = value, .label = fmt::format("erase {}={}", field, value)});
}

}  // namespace

Scenario with_random_life(Scenario scenario, const Schedule& schedule) {
  std::vector<ArrivalTime> arrivals = arrivals_of(schedule.logs);
  const bool backfills =
      std::ranges::count(scenario.steps, ProcessStep::Kind::backfill, &ProcessStep::kind) > 0;
  if (arrivals.empty() || backfills || scenario.plans.size() > 1 || !scenario.repairs.empty() ||
      !scenario.operations.empty())
    return scenario;
  std::ranges::sort(arrivals);
  Random random(schedule.seed, "life");
  constexpr double share = 0.25;
  if (random.chance(share))
    add_max_delay(scenario, schedule.logs,
                  std::max<Duration>(arrivals.back() - arrivals.front(), std::chrono::seconds{1}), random);
  std::size_t moment = 0;
  for (bool edits = random.chance(share); edits; edits = scenario.plans.size() < 4 && random.chance(0.4)) {
    moment += random.below(arrivals.size() - moment);
    add_edit(scenario, arrivals[moment], random);
  }
  if (random.chance(share))
    add_erasure(scenario, schedule.logs, arrivals[random.below(arrivals.size())], random);
  std::ranges::stable_sort(scenario.operations, {}, &Operation::at);
  return scenario;
}

}  // namespace tidegate
