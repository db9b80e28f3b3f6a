#pragma once

#include <cstdint>

#include "base/json.hpp"
#include "plan/column_type.hpp"

namespace tidegate::iceberg {

/// A table's schema, as the JSON that Iceberg specifies.
struct Schema {
  /// Its fields as a record, with their ids. It leaves out those that tidegate cannot write, such as maps,
  /// and throws a ConfigError if one of those is required.
  ColumnType columns() const;
  /// Adds the members that it lacks, at any depth, as optional fields. Returns whether there were any.
  bool extend(const ColumnType& record);

  Json json = Json::object({{"type", "struct"}, {"fields", Json::array()}});
  std::int64_t last_column_id = 0;
};

/// The field with this id, and not within a list. Null if there is none.
const ColumnType* find_field(const ColumnType& record, std::int64_t id);

}  // namespace tidegate::iceberg
