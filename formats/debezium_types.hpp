#pragma once

#include <string>
#include <string_view>

namespace tidegate::debezium {

/// The types of the columns in a message's schema, as `ColumnType::tree_json` gives them. A date or a time
/// has the type of what it means.
std::string column_types_of(std::string_view schema);

}  // namespace tidegate::debezium
