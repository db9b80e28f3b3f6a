#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "connectors/iceberg/table_metadata.hpp"

namespace tidegate::iceberg {

/// Null, an integer, a date or a timestamp, or a string.
using PartitionValue = std::variant<std::monostate, std::int64_t, std::string>;
using Partition = std::vector<PartitionValue>;

/// One field of a partition spec, applied to the type of its column.
class Transform {
 public:
  /// Throws a ConfigError if tidegate cannot compute it.
  Transform(const PartitionField& field, const ColumnType& columns);

  PartitionValue apply(const PartitionValue& value) const;
  /// The type of the result, in Avro's terms.
  Json avro_type() const;
  /// A result that is not null, as a bound in a manifest list.
  std::string bound_of(const PartitionValue& result) const;

 private:
  enum class Kind : std::uint8_t { identity, none, year, month, day, hour, bucket, truncate };

  std::int64_t of_time(std::int64_t value) const;

  Kind kind_ = Kind::identity;
  std::int64_t width_ = 0;
  ColumnType column_;
  ColumnType result_;
};

/// The first bytes of a number, the lowest first.
std::string little_endian(std::int64_t number, std::size_t bytes);

/// The first characters of a text in UTF-8.
std::string_view first_characters(std::string_view text, std::size_t count);

}  // namespace tidegate::iceberg
