#pragma once

#include "scenarios/script/scenario.hpp"
#include "scenarios/world/schedule.hpp"

namespace tidegate {

/// The scenario with what may happen in a pipeline's life, by the schedule's seed: a `max_delay` that its
/// logs keep or break, edits of the pipeline, and an erasure. A script that changes or repairs anything stays
/// as it is.
Scenario with_random_life(Scenario scenario, const Schedule& schedule);

}  // namespace tidegate
