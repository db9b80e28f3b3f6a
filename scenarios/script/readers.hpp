#pragma once

#include <string_view>

#include "scenarios/script/scenario.hpp"
#include "scenarios/script/statement.hpp"

// Each reads what follows a statement's time and verb.
namespace tidegate {

/// `to` is `from` for a statement about one instant.
struct Period {
  ArrivalTime from;
  ArrivalTime to;
};

GeneratorSpec read_generator_spec(Statement& in, std::string_view verb, Period when,
                                  const Scenario& scenario);
InputFault read_input_fault(Statement& in, std::string_view verb, Period when, const Scenario& scenario);
Expectation read_expectation(Statement& in, ArrivalTime at, const Scenario& scenario);
ScriptedRepair read_repair(Statement& in, ArrivalTime at, const Scenario& scenario);

}  // namespace tidegate
