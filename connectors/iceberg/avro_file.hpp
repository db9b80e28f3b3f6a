#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tidegate::avro {
struct Input;
struct Type;
}  // namespace tidegate::avro

namespace tidegate::iceberg {

/// A value in an Avro record, with unions resolved and logical types ignored, since Iceberg compares what is
/// stored. A value that is absent, null or of another type reads as empty.
class AvroValue {
 public:
  AvroValue() = default;
  /// Takes a value off `in`, whose depth and length must have been checked. It refers to the schema and the
  /// bytes.
  AvroValue(const avro::Type& stated, avro::Input& in);

  /// A record's field.
  const AvroValue& operator[](std::string_view name) const;
  const AvroValue& at(std::size_t index) const;
  /// The value for a column in one of Iceberg's maps, which are arrays of `key` and `value`.
  const AvroValue& of_column(std::int64_t id) const;

  /// An array's items, or a record's fields.
  const std::vector<AvroValue>& parts() const { return parts_; }
  std::optional<bool> flag() const { return scalar<bool>(); }
  std::optional<std::int64_t> integer() const { return scalar<std::int64_t>(); }
  /// The contents of a `bytes` or a `string` value.
  std::optional<std::string_view> bytes() const { return scalar<std::string_view>(); }

 private:
  template <class T>
  std::optional<T> scalar() const {
    const T* value = std::get_if<T>(&scalar_);
    return value != nullptr ? std::optional(*value) : std::nullopt;
  }
  void take_items(const avro::Type& type, avro::Input& in);

  std::variant<std::monostate, bool, std::int64_t, std::string_view> scalar_;
  std::vector<AvroValue> parts_;
  std::span<const std::string> names_;  ///< Of a record's fields.
};

/// Visits the records of a container file, each of which lasts for its visit. Throws a Failure that quotes
/// `name` if the file cannot be read to its end.
void for_each_record(std::string_view content, const std::string& name,
                     const std::function<void(const AvroValue&)>& visit);

}  // namespace tidegate::iceberg
