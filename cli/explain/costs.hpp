#pragma once

#include "cli/explain/steps.hpp"
#include "plan/finalize_plan.hpp"

// The state that each kind of step keeps, in words for `tidegate explain`. The texts describe the classes in
// storage/, and must change with them.
namespace tidegate {

Cost source_cost(const Plan& plan, std::size_t index);
Cost land_cost(const FinalizePlan& table);
Cost table_cost(const Plan& plan, std::size_t feature);
Cost history_cost(const Plan& plan, std::size_t feature);
Cost publisher_cost(const SourcePlan& source, const FeaturePlan& feature, const PublishPlan& publication);
Cost dedup_cost(const TriggerPlan& trigger);
Cost trigger_cost(const Plan& plan, const TriggerPlan& trigger);

}  // namespace tidegate
