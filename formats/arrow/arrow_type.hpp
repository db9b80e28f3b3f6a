#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "plan/column_type.hpp"

// Of Arrow's C data interface, which needs none of Arrow's libraries.
struct ArrowArray;
struct ArrowSchema;

namespace tidegate {

/// What the values of an Arrow array mean, and how they are laid out.
struct ArrowType {
  enum class Kind : std::uint8_t {
    null,
    boolean,
    integer,
    unsigned_integer,
    real,
    decimal,  ///< Also a duration, in seconds.
    date,
    time,
    timestamp,
    text,
    binary,
    json,
    uuid,
    list,
    map,
    record,
    dictionary,
  };
  enum class Layout : std::uint8_t {
    fixed,    ///< Each value has `width` bytes, or a list that many elements.
    offsets,  ///< An offset has `width` bytes.
    views,    ///< Each value has its own offset and size.
  };

  static constexpr int greatest_scale = 76;

  /// Throws a Failure that names the column if its type cannot be read.
  static ArrowType of(const ArrowSchema& schema);

  /// The type of a column that holds what its values are read as.
  ColumnType column_type() const;

  std::string name;
  std::string label;  ///< The JSON that goes before its value in an object.
  Kind kind = Kind::null;
  Layout layout = Layout::fixed;
  std::size_t width = 0;
  int scale = 0;      ///< How many of a number's digits, or a count of seconds', are after the point.
  int precision = 0;  ///< Of a decimal, but not of a duration.
  std::string zone;   ///< Without one, a timestamp is a local time.
  std::vector<ArrowType> children;  ///< A dictionary's one child is the type of its values.
};

}  // namespace tidegate
