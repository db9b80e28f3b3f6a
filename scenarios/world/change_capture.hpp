#pragma once

#include "scenarios/world/logs.hpp"

namespace tidegate {

/// Turns the rows that were generated for a `debezium` source into what Debezium would send for a database
/// that got them in the order of their times: an insert for a new primary key, and otherwise an update or a
/// delete with the row as it was. A key's changes keep their order, and go to one partition as long as they
/// are of one slice.
void capture_changes(const SourcePlan& source, std::vector<Log>& partitions);

}  // namespace tidegate
