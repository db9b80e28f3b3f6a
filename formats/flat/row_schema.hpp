#pragma once

#include <string>

#include "plan/column_type.hpp"

namespace tidegate {

/// The Avro schema of the rows that a RowWriter writes. Every field is null by default, so that a registry
/// takes a schema with more or fewer of them as compatible.
std::string avro_schema_of(const ColumnType& row);

}  // namespace tidegate
