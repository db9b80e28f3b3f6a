#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "messages/delivery.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// Warnings of each `where` that no record of a finished source has matched, since it is likely misspelt.
inline std::vector<std::string> unmatched_filters(const Plan& plan, std::size_t source,
                                                  const RecordCounts& counts) {
  std::vector<std::string> warnings;
  std::size_t number = 0;
  const auto look_at = [&](std::string_view kind, const auto& owner) {
    const bool matched = counts.matched_filters.contains(number++);
    if (matched || owner.source != source || owner.where.empty() || counts.used == 0) return;
    warnings.push_back(fmt::format(
        "the `where` of {} `{}` matched no record of source `{}`; compare its fields and values, and their "
        "case, with the records",
        kind, owner.name, plan.sources[source].name));
  };
  for (const FeaturePlan& feature : plan.features) look_at("feature", feature);
  for (const TriggerPlan& trigger : plan.triggers) look_at("trigger", trigger);
  return warnings;
}

}  // namespace tidegate
