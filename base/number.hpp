#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/bytes.hpp"

namespace tidegate {

/// Holds any finite double, or any 64-bit integer exactly, as the nearest double plus a remainder.
struct [[gnu::packed]] Number {
  double nearest = 0;
  std::int16_t rest = 0;

  /// Reads a valid JSON number. Nothing if it is beyond the range of a double.
  static std::optional<Number> parse(std::string_view json);

  friend std::partial_ordering operator<=>(Number left, Number right) {
    return left.nearest != right.nearest ? left.nearest <=> right.nearest : left.rest <=> right.rest;
  }
  friend bool operator==(Number left, Number right) {
    return left.nearest == right.nearest && left.rest == right.rest;
  }
};

__extension__ using WideInteger = __int128;

/// Whole numbers below this are written with all their digits.
inline constexpr double exact_digits_below = 0x1p90;

void append_wide_integer(Bytes& out, WideInteger number);
void append_number(Bytes& out, Number number);

}  // namespace tidegate
