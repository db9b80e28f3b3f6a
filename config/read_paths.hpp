#pragma once

#include "config/table_reader.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// Adds an error for Parquet that is not in files, and for paths in S3 that cannot be read.
void check_paths(const TableReader& table, const SourcePlan& source);

}  // namespace tidegate
