#pragma once

#include "config/table_reader.hpp"
#include "connectors/file/paths.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// Reads the settings of a `store` that say how to reach it: its addresses, credentials, TLS, and Sentinel or
/// Redis Cluster. No error quotes an address, which may hold a password.
void read_redis_access(const TableReader& table, const PipelineFolder& folder, StorePlan& store);

}  // namespace tidegate
