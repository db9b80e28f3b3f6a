#pragma once

#include <cstddef>
#include <set>
#include <vector>

#include "plan/plan.hpp"

// A derived source is one that is made `from` a trigger. Its parent is that trigger's source, and its root is
// the source with a reader in which the line of parents ends.
namespace tidegate {

/// The source itself, if it has a reader.
inline std::size_t root_source(const Plan& plan, std::size_t source) {
  for (auto from = plan.sources[source].from; from; from = plan.sources[source].from)
    source = plan.triggers[*from].source;
  return source;
}

/// The sources that are made from this trigger.
std::vector<std::size_t> sources_from(const Plan& plan, std::size_t trigger);

/// The derived sources of this root, each after its parent.
std::vector<std::size_t> descendants_of(const Plan& plan, std::size_t root);

/// The sources with readers that can hold this one back: its root, and those that the triggers on the way
/// wait for.
std::set<std::size_t> inputs_behind(const Plan& plan, std::size_t source);

/// Whether a derived value takes part in the feature's key or `where`, or in the `where` of a trigger on the
/// way to it.
bool has_rows_chosen_by_answers(const Plan& plan, const FeaturePlan& feature);

}  // namespace tidegate
