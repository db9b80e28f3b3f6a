#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <string_view>

#include "base/bytes.hpp"
#include "base/fast_text.hpp"
#include "formats/digit_table.hpp"

// The text of typed values, as JSON would have it. Each `write_` function returns the end, and writes no
// quotes. It may write past the end, but stays within `max_logical_length` bytes.
namespace tidegate::logical {

inline constexpr std::size_t max_logical_length = 64;

char* write_any_double(char* out, double number);

/// Prices and scores have few decimals. This is 0 for any number that is not positive, is 100,000,000 or
/// more, or does not read back from four decimals.
[[gnu::always_inline]] inline std::uint64_t ten_thousandths(double number) {
  // Adding this rounds to a whole number, which then stands in the low bits, and spares two slow conversions.
  constexpr double whole_from = 0x1p52;
  const double rounded = number * 1e4 + whole_from;
  const std::uint64_t scaled =
      std::bit_cast<std::uint64_t>(rounded) - std::bit_cast<std::uint64_t>(whole_from);
  return scaled < 1'000'000'000'000 && (rounded - whole_from) / 1e4 == number ? scaled : 0;
}

/// Leaves out zeros at the end, but writes `least_decimals`, which is 0 or 1.
[[gnu::always_inline]] inline char* write_ten_thousandths(char* out, std::uint64_t scaled,
                                                          int least_decimals) {
  constexpr std::uint32_t zeros = 0x30303030;
  const auto whole = static_cast<std::uint32_t>(scaled / 10'000);
  const std::uint32_t decimals = four_digits[scaled % 10'000];
  if (whole < 10'000) {
    const std::uint32_t digits = four_digits[whole];
    const std::size_t leading = bytes_before((digits ^ zeros) | 1U << 24U);
    out = store(out, digits >> 8 * leading) - leading;
  } else {
    out = write_integer(out, whole);
  }
  *out = '.';
  store(out + 1, decimals);
  if (least_decimals == 0 && decimals == zeros) return out;
  return out + 2 + (31U ^ static_cast<unsigned>(__builtin_clz((decimals ^ zeros) | 1U))) / 8;
}

/// The fewest digits that read back as this finite number.
[[gnu::always_inline]] inline char* write_double(char* out, double number) {
  const std::uint64_t scaled = ten_thousandths(number);
  return scaled == 0 ? write_any_double(out, number) : write_ten_thousandths(out, scaled, 0);
}

/// The fewest digits that read back as this finite float, so that 0.1 stays 0.1.
char* write_float(char* out, float number);

/// A count of seconds and the nanoseconds, from 0 to below a billion, that are added to it.
struct Seconds {
  static Seconds of_count(std::int64_t count, std::int64_t per_second) {
    const std::int64_t rest = count % per_second;
    return {count / per_second - (rest < 0 ? 1 : 0),
            (rest < 0 ? rest + per_second : rest) * (1'000'000'000 / per_second)};
  }

  std::int64_t whole = 0;
  std::int64_t nanos = 0;
};

/// `YYYY-MM-DD`, of any number of days since 1970.
char* write_date(char* out, std::int64_t days);
/// RFC 3339 in UTC, of any time since 1970. A time without a zone is this less its last letter.
char* write_instant(char* out, Seconds time);
/// `HH:MM:SS`, with decimals if it has any.
char* write_time_of_day(char* out, Seconds time);

/// Appends an exact number: a big-endian two's-complement integer that counts units of 10^-scale.
void append_decimal(Bytes& out, std::string_view unscaled, std::int32_t scale);
/// Throws Undecodable if a decimal is so long that writing it would take unduly long.
void check_decimal(std::string_view unscaled);
/// Throws Undecodable unless the text is UTF-8.
void check_text(std::string_view text);
/// Appends a JSON string of the bytes in base64.
void append_base64(Bytes& out, std::string_view bytes);

/// Appends what `write(char*)` writes.
template <class Write>
void append_bare(Bytes& out, Write write) {
  out.commit(write(out.room(max_logical_length)));
}

template <class Write>
void append_quoted(Bytes& out, Write write) {
  out.append('"');
  append_bare(out, write);
  out.append('"');
}

/// Both append null for a number that is not finite.
void append_real(Bytes& out, double number);
void append_real(Bytes& out, float number);

}  // namespace tidegate::logical
