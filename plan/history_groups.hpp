#pragma once

#include "plan/topology.hpp"

// The steps of making a Topology that decide what is shared.
namespace tidegate {

/// The columns that a feature needs of its row set.
std::vector<RowColumn> columns_of(const Plan& plan, const FeaturePlan& feature);

/// Fills in the row sets and the groups, and each feature's place in them.
void form_history_groups(Topology& topology);

/// Returns a trigger's look-ups, and tells each of its needs which one is its own.
std::vector<LookupPlan> form_lookups(Topology& topology, std::size_t trigger);

}  // namespace tidegate
