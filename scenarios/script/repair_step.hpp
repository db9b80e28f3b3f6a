#pragma once

#include <string>

#include "base/time.hpp"
#include "runtime/repair/request.hpp"

namespace tidegate {

class Statement;
struct Scenario;
struct Target;

/// A step of `tidegate repair`. It is requested after the records of its instant have arrived.
struct ScriptedRepair {
  ArrivalTime at;
  RepairRequest request;
  std::string label;
};

/// Reads what follows `at TIME repair`.
ScriptedRepair read_repair(Statement& in, ArrivalTime at, const Scenario& scenario);
/// The request for the status of a source's or a slice's repair.
RepairRequest repair_of(const Target& target, const Scenario& scenario);

}  // namespace tidegate
