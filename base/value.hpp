#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace tidegate {

/// The type of one value. The numbers are part of the state format.
enum class ValueKind : std::uint8_t {
  null = 0,
  integer = 1,
  real = 2,
  bad = 3,        ///< There is a value, but it cannot be used as its column's type.
  unchanged = 4,  ///< Debezium's placeholder: the row's previous version has the value.
  // The rest are spans of text.
  number = 5,    ///< A number as it was written, which is only passed on. It follows JSON's grammar.
  text = 6,      ///< Text with no quote, backslash or control character.
  escaped = 7,   ///< Any other text, as the inside of a JSON string.
  json = 8,      ///< `true`, `false`, an object or a list, as JSON.
  sortable = 9,  ///< For `min` and `max`: see storage/aggregate/sortable.hpp.
};

constexpr bool is_span(ValueKind kind) {
  return kind >= ValueKind::number;
}

/// One value of a column, for code that looks at a row at a time. It does not own its text.
struct Value {
  ValueKind kind = ValueKind::null;
  std::uint64_t bits = 0;  ///< Those of an `integer` or a `real`.
  std::string_view text;

  static Value of_integer(std::int64_t number) {
    return {ValueKind::integer, static_cast<std::uint64_t>(number)};
  }
  static Value of_real(double number) { return {ValueKind::real, std::bit_cast<std::uint64_t>(number)}; }
  static Value of_text(ValueKind kind, std::string_view text) { return {kind, 0, text}; }
  /// From valid JSON text, in which it points. The empty text is null.
  static Value of_json(std::string_view json);

  std::int64_t integer() const { return static_cast<std::int64_t>(bits); }
  double real() const { return std::bit_cast<double>(bits); }
  bool is_null() const { return kind == ValueKind::null; }
  bool is_string() const { return kind == ValueKind::text || kind == ValueKind::escaped; }
  /// The value as JSON, for messages and other cold paths.
  std::string json() const;
};

/// The most bytes that `write_json` writes beyond the length of a value's text.
inline constexpr std::size_t max_json_overhead = 32;

/// Writes the value as JSON, and returns the end. What JSON cannot hold is null.
char* write_json(char* out, const Value& value);
void append_json(Bytes& out, const Value& value);

/// Whether a value's text is its key text as it stands.
bool is_key_text(const Value& value);
/// As `append_key_text` for JSON. The value must not be null.
void append_key_text(Bytes& out, const Value& value);

}  // namespace tidegate
