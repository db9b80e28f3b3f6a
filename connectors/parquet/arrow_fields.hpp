#pragma once

// A part of module_writer.cpp.

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include <memory>
#include <string>

#include "plan/column_type.hpp"

namespace tidegate {

inline arrow::FieldVector fields_of(const ColumnType& record);
inline std::shared_ptr<arrow::Field> field_of(const std::string& name, const ColumnType& type);

inline std::shared_ptr<arrow::DataType> arrow_type_of(const ColumnType& type) {
  switch (type.kind) {
    case ColumnType::Kind::boolean:
      return arrow::boolean();
    case ColumnType::Kind::bigint:
      return type.is_narrow ? arrow::int32() : arrow::int64();
    case ColumnType::Kind::ubigint:
      return arrow::uint64();
    case ColumnType::Kind::real:
      return type.is_narrow ? arrow::float32() : arrow::float64();
    case ColumnType::Kind::decimal:
      return arrow::decimal128(type.precision, type.scale);
    case ColumnType::Kind::date:
      return arrow::date32();
    case ColumnType::Kind::timestamp:
      return arrow::timestamp(type.has_nanos ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO, type.zone);
    case ColumnType::Kind::list:
      return arrow::list(field_of("item", type.children.front()));
    case ColumnType::Kind::record:
      return arrow::struct_(fields_of(type));
    default:
      return arrow::utf8();
  }
}

inline std::shared_ptr<arrow::Field> field_of(const std::string& name, const ColumnType& type) {
  return arrow::field(name, arrow_type_of(type), !type.is_required,
                      type.field_id == 0
                          ? nullptr
                          : arrow::key_value_metadata({"PARQUET:field_id"}, {std::to_string(type.field_id)}));
}

inline arrow::FieldVector fields_of(const ColumnType& record) {
  arrow::FieldVector fields;
  for (const ColumnType& member : record.children) fields.push_back(field_of(member.name, member));
  return fields;
}

}  // namespace tidegate
