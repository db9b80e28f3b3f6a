#pragma once

#include <cstdint>
#include <string>

#include "plan/column_type.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// How much of the input may decide the types of a flat output's columns.
enum class TypeSearch : std::uint8_t {
  whole_input,  ///< For a replay.
  first_start,  ///< Only schemas and `types` count, and they must cover every field that the input shows.
  restart,      ///< Likewise, but a field that the input has gained since must not keep a node down.
};

/// Sets `plan.flat` if the pipeline has a flat output. Throws a UsageError, with the line to add, if a type
/// is not known.
void find_flat_columns(Plan& plan, TypeSearch search);

/// Registers the schemas of the outputs in Avro, and notes their ids in `plan.flat`.
void register_flat_schemas(Plan& plan);

/// A source's `types` for this record, as a line of TOML.
std::string types_line(const ColumnType& record);

}  // namespace tidegate
