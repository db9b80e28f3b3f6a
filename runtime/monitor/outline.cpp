#include "runtime/monitor/outline.hpp"
#include "plan/alerts_plan.hpp"

namespace tidegate {

Outline outline_of(const Plan& plan) {
  Outline outline{.has_alerts = static_cast<bool>(plan.alerts)};
  for (const SourcePlan& source : plan.sources)
    outline.sources.push_back(
        {source.name, source.from ? plan.triggers[*source.from].name : "", source.slice});
  for (const FeaturePlan& feature : plan.features)
    outline.features.push_back({feature.name, plan.sources[feature.source].name, feature.key});
  for (const TriggerPlan& trigger : plan.triggers) {
    outline.triggers.push_back({trigger.name, plan.sources[trigger.source].name});
    for (const Rule& rule : trigger.rules)
      outline.triggers.back().rules.push_back({rule.name, rule.when, rule.then, rule.shadow});
  }
  if (!plan.alerts) return outline;
  for (const AlertRule& rule : plan.alerts->rules) {
    const auto take = [&](std::string& contact, Owner owner) {
      if (contact.empty()) contact = rule.contacts[static_cast<std::size_t>(owner)];
    };
    take(outline.sources[rule.source].contact, Owner::source);
    take(outline.contact, Owner::tidegate);
  }
  return outline;
}

}  // namespace tidegate
