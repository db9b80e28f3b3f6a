#pragma once

#include <vector>

#include "runtime/node/node.hpp"
#include "scenarios/world/logs.hpp"

namespace tidegate {

/// All that a seed decides before a run begins.
struct Schedule {
  std::uint64_t seed = 0;
  bool chaotic = false;
  Logs logs;
  std::vector<InputFault> input_faults;  ///< Already applied to the logs.
  /// Random faults beyond the script's steps. After each, tidegate starts again at its `end`.
  std::vector<ProcessStep> faults;
  ClusterScript cluster;  ///< The script's cluster, with any random faults among its steps.
  NodeOptions node;
  Duration checkpoint_every = forever;
  std::optional<std::size_t> held_triggers;  ///< Overrides the pipeline's limit.
  /// How long after the script's end deadlines still keep the sources open. Parked triggers always have one.
  Duration last_wait = forever;
};

/// The script as it is written: at each instant rows, then triggers, then deadlines.
Schedule scripted_schedule(const Scenario& scenario, std::uint64_t seed);
/// The script with random faults, settings and order of actors.
Schedule chaotic_schedule(const Scenario& scenario, std::uint64_t seed);

}  // namespace tidegate
