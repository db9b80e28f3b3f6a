#pragma once

#include <map>
#include <string>

#include "scenarios/world/logs.hpp"

namespace tidegate {

/// The last number given out for each prefix, so that ids do not repeat between statements.
using Serials = std::map<std::string, std::int64_t>;

/// Appends one statement's records to their logs, in the order in which they are made.
void supply_records(const Scenario& scenario, const Supply& supply, Random random, Serials& serials,
                    Logs& logs);

}  // namespace tidegate
