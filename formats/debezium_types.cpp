#include "formats/debezium_types.hpp"

#include <absl/strings/numbers.h>

#include "formats/debezium_json.hpp"
#include "plan/column_type.hpp"

namespace tidegate::debezium {
namespace {

ColumnType connect_decimal_type(std::string_view description) {
  int scale = 0;
  const std::string text(scalar_text(member(member(description, "parameters"), "scale")));
  const bool fits = absl::SimpleAtoi(text, &scale) && scale <= ColumnType::max_precision;
  // A database's column can be widened at any time, and a file's cannot.
  return fits ? ColumnType::decimal(ColumnType::max_precision, std::max(scale, 0))
              : ColumnType::of(ColumnType::Kind::varchar);
}

ColumnType connect_column_type(std::string_view description) {
  using enum ColumnType::Kind;
  const std::string_view name = scalar_text(member(description, "name"));
  const std::string_view type = scalar_text(member(description, "type"));
  if (name == "org.apache.kafka.connect.data.Decimal") return connect_decimal_type(description);
  // Only text holds every number of a column without a scale.
  if (name.ends_with("VariableScaleDecimal") || name.ends_with("Time")) return ColumnType::of(varchar);
  if (name.ends_with("Date")) return ColumnType::of(date);
  if (name.ends_with("Timestamp")) return ColumnType::timestamp("UTC");
  if (type == "array") return ColumnType::list_of(connect_column_type(member(description, "items")));
  if (type == "boolean") return ColumnType::of(boolean);
  if (type.starts_with("int")) return ColumnType::of(bigint);
  return ColumnType::of(type.starts_with("float") || type == "double" ? real : varchar);
}

}  // namespace

std::string column_types_of(std::string_view schema) {
  ColumnType row = ColumnType::of(ColumnType::Kind::record);
  for_each_column(schema, [&](std::string_view column, std::string_view description) {
    ColumnType type = connect_column_type(description);
    // The elements of a list stay as they were sent.
    if (type.kind == ColumnType::Kind::list && type.children.front().kind >= ColumnType::Kind::date)
      type = ColumnType::of(ColumnType::Kind::json);
    row.add_member(unquote('"' + std::string(column) + '"'), std::move(type));
  });
  return row.tree_json();
}

}  // namespace tidegate::debezium
