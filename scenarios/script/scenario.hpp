#pragma once

#include <string>
#include <vector>

#include "plan/plan.hpp"
#include "runtime/repair/request.hpp"
#include "scenarios/script/cluster_script.hpp"
#include "scenarios/script/expectation.hpp"
#include "scenarios/script/inputs.hpp"

namespace tidegate {

/// Something that happens to the process or its disk.
struct ProcessStep {
  enum class Kind : std::uint8_t {
    start,
    backfill,
    redeploy,
    stop,
    crash,
    power_loss,
    bad_writes,
    bad_syncs
  };

  Kind kind = Kind::start;
  ArrivalTime at;
  ArrivalTime end;       ///< When a disk fault ends.
  std::size_t plan = 0;  ///< For `redeploy`: an index into `Scenario::plans`.
  bool allow_state_loss = false;
  std::string label;
};

/// A step of `tidegate repair`. It is requested after the records of its instant have arrived.
struct ScriptedRepair {
  ArrivalTime at;
  RepairRequest request;
  std::string label;
};

/// What an operator does to a running tidegate. It waits while that is down, and is done again if it is cut
/// off.
struct Operation {
  enum class Kind : std::uint8_t { reload, apply, erase };
  Kind kind = Kind::erase;
  ArrivalTime at;
  std::size_t plan = 0;  ///< An index into `Scenario::plans`.
  std::string field, value;
  std::string label;
};

/// A validated script. Immutable once parsed, so that many runs can share it.
struct Scenario {
  std::string file;
  /// The first pipeline, then those that are redeployed. Their outputs have names instead of paths.
  std::vector<Plan> plans;
  ArrivalTime start;
  Duration checkpoint_every = std::chrono::seconds{1};
  bool starts_running = true;
  std::vector<Input> inputs;  ///< The sources of all the plans.
  std::vector<GeneratorSpec> generators;
  std::vector<InputFault> input_faults;
  std::vector<ProcessStep> steps;         ///< In clock order.
  std::vector<Expectation> expectations;  ///< Likewise.
  std::vector<ScriptedRepair> repairs;    ///< Likewise.
  std::vector<Operation> operations;      ///< Likewise.
  bool keeps_max_delay = false;           ///< It is known that no record comes later than that allows.
  ClusterScript cluster;
};

/// Reads a script and its pipelines. Throws a UsageError as `FILE:LINE:COLUMN: cause; hint`.
Scenario load_scenario(const std::string& file);

/// The request for the status of a source's or a slice's repair.
RepairRequest repair_of(const Target& target, const Scenario& scenario);

}  // namespace tidegate
