#pragma once

#include <cmath>
#include <cstdint>
#include <forward_list>
#include <optional>
#include <string>
#include <string_view>

#include "base/column.hpp"
#include "base/number.hpp"
#include "base/time_text.hpp"

namespace tidegate::sql {

/// The type of a value, of a part of an expression, or of what a function needs.
enum class Type : std::uint8_t {
  null,
  boolean,
  integer,
  real,
  text,
  time,
  list,
  other,   ///< An object, or a number that no double holds. It can only be passed on.
  number,  ///< No value has this type or the next. It stands for an integer or a real.
  any,
};

/// Such as "a number".
std::string_view describe(Type type);

inline constexpr std::int64_t nanos_per_second = 1'000'000'000;
/// Integers are exact below this, which has 39 digits.
inline constexpr WideInteger integer_limit =
    WideInteger{10'000'000'000'000'000'000U} * 10'000'000'000'000'000'000U;

/// One value while an expression is evaluated. It does not own its text.
struct Scalar {
  static Scalar of_boolean(bool flag) { return {.integer = flag ? 1 : 0, .type = Type::boolean}; }
  static Scalar of_integer(WideInteger number) {
    if (number >= integer_limit || number <= -integer_limit) return of_real(static_cast<double>(number));
    return {.integer = number, .type = Type::integer};
  }
  /// Null if it is not finite.
  static Scalar of_real(double number) {
    return std::isfinite(number) ? Scalar{.real = number, .type = Type::real} : Scalar{};
  }
  static Scalar of_text(std::string_view text) { return {.text = text, .type = Type::text}; }
  static Scalar of_time(WideInteger nanos) { return {.integer = nanos, .type = Type::time}; }

  bool is_null() const { return type == Type::null; }
  bool is_number() const { return type == Type::integer || type == Type::real; }
  bool is_boolean(bool flag) const { return type == Type::boolean && (integer != 0) == flag; }
  /// Of a number.
  double to_double() const { return type == Type::real ? real : static_cast<double>(integer); }

  WideInteger integer = 0;  ///< Also a boolean, or a time in nanoseconds.
  /// A text without escapes, the JSON of a list or an object, or the digits of a number that was written.
  std::string_view text;
  double real = 0;
  Type type = Type::null;
};

/// The number that a text is, such as `12.50` or ` +007`. Null if it is none.
Scalar parse_number(std::string_view text);
/// The whole seconds of a time, rounded towards the past.
std::int64_t seconds_of(const Scalar& time);
/// Copies the value to a row of a column.
void store(const Scalar& value, Column& column, std::size_t row, Bytes& bytes);
/// The start of the value's JSON, for a message.
std::string show(const Scalar& value);

/// Converts values, and owns the texts that one evaluation makes.
class Converter {
 public:
  explicit Converter(const TimeReader& times) : times_(times) {}

  std::string_view keep(std::string text) { return texts_.emplace_front(std::move(text)); }
  Scalar read(const Value& value);
  /// The value as one of that type, or null if it cannot count as one.
  Scalar convert(const Scalar& value, Type type);
  /// As a cast to `varchar` writes it. Null for a list or an object.
  Scalar to_text(const Scalar& value);

 private:
  Scalar to_time(const Scalar& value);
  Scalar to_list(const Scalar& value);

  const TimeReader& times_;
  std::forward_list<std::string> texts_;
};

/// How two values are compared where their types leave a choice.
enum class Comparison : std::uint8_t {
  equality,    ///< Two texts are equal only if they are spelled alike, or are the same time.
  order,       ///< Two texts that are decimal numbers are in the order of those.
  text_order,  ///< They are not, since one is known to be meant as text.
};

/// Below, at or above zero. Nothing if the values, which are not null, cannot be compared.
std::optional<int> compare(const Scalar& left, const Scalar& right, Comparison how, Converter& converter);

}  // namespace tidegate::sql
