#include "plan/derived_sources.hpp"
#include <algorithm>
#include "plan/computed_fields.hpp"

namespace tidegate {

std::vector<std::size_t> sources_from(const Plan& plan, std::size_t trigger) {
  std::vector<std::size_t> made;
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    if (plan.sources[source].from == trigger) made.push_back(source);
  }
  return made;
}

std::vector<std::size_t> descendants_of(const Plan& plan, std::size_t root) {
  std::vector<std::size_t> family{root};
  for (std::size_t next = 0; next < family.size(); ++next) {
    for (std::size_t source = 0; source < plan.sources.size(); ++source) {
      const auto& from = plan.sources[source].from;
      if (from && plan.triggers[*from].source == family[next]) family.push_back(source);
    }
  }
  family.erase(family.begin());
  return family;
}

std::set<std::size_t> inputs_behind(const Plan& plan, std::size_t source) {
  std::set<std::size_t> inputs;
  std::set<std::size_t> seen;
  for (std::vector<std::size_t> left{source}; !left.empty();) {
    const std::size_t next = left.back();
    left.pop_back();
    if (!seen.insert(next).second) continue;
    const auto& from = plan.sources[next].from;
    if (!from) {
      inputs.insert(next);
      continue;
    }
    left.push_back(plan.triggers[*from].source);
    for (const NeedPlan& need : plan.triggers[*from].needs)
      left.push_back(plan.features[need.feature].source);
  }
  return inputs;
}

bool has_rows_chosen_by_answers(const Plan& plan, const FeaturePlan& feature) {
  std::vector<std::string> names = feature.key;
  for (const Condition& condition : feature.where) names.push_back(condition.field);
  const SourcePlan* source = &plan.sources[feature.source];
  for (auto from = source->from; from; from = source->from) {
    const TriggerPlan& trigger = plan.triggers[*from];
    names = own_fields_of(*source, names);
    for (const DerivedValue& derived : trigger.derive) {
      const auto reads_it = [&](const std::string& name) {
        return name == derived.name || name.starts_with(derived.name + '.');
      };
      if (std::ranges::any_of(names, reads_it)) return true;
    }
    for (const Condition& condition : trigger.where) names.push_back(condition.field);
    source = &plan.sources[trigger.source];
  }
  return false;
}

}  // namespace tidegate
