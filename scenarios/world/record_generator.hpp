#pragma once

#include <map>
#include <string>

#include "scenarios/world/logs.hpp"

namespace tidegate {

/// The last number given out for each prefix, so that ids do not repeat between statements.
using Serials = std::map<std::string, std::int64_t>;

/// Appends one statement's records to their logs, in the order in which they are made.
void generate_records(const Scenario& scenario, const GeneratorSpec& spec, Random random, Serials& serials,
                      Logs& logs);

}  // namespace tidegate
