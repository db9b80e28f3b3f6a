#pragma once

#include <avro.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace tidegate::iceberg {

/// A value in an Avro record, with unions resolved. It is valid until the next record is read. A value that
/// is absent, null or of another type reads as empty.
class AvroValue {
 public:
  AvroValue() = default;
  explicit AvroValue(avro_value_t value);

  /// A record's field.
  AvroValue operator[](const char* name) const;
  AvroValue at(std::size_t index) const;
  /// The value for a column in one of Iceberg's maps, which are arrays of `key` and `value`.
  AvroValue of_column(std::int64_t id) const;

  /// The length of an array, or the number of a record's fields.
  std::size_t size() const;
  std::optional<bool> flag() const;
  std::optional<std::int64_t> integer() const;
  /// The contents of a `bytes` or a `string` value.
  std::optional<std::string_view> bytes() const;

 private:
  bool is(avro_type_t type) const { return value_.iface != nullptr && avro_value_get_type(&value_) == type; }

  avro_value_t value_{};
};

/// Rewrites a container file so that its schema holds only ASCII. Iceberg names a partition's fields after
/// its columns, in any alphabet, and libavro refuses those. tidegate reads these fields by position, so any
/// other name will do. Throws a Failure if the header is damaged.
std::string with_ascii_names(std::string content);

/// Visits the records of a container file. Throws a Failure that quotes `name` if the file cannot be read to
/// its end. Any thread may call it, but not from `visit`.
void for_each_record(std::string content, const std::string& name,
                     const std::function<void(AvroValue)>& visit);

}  // namespace tidegate::iceberg
