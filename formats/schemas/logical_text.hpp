#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <string_view>

#include "base/bytes.hpp"
#include "base/fast_text.hpp"

// The text of typed values, as JSON would have it. Each `write_` function returns the end, and writes no
// quotes. It may write past the end, but stays within `max_logical_length` bytes.
namespace tidegate::logical {

inline constexpr std::size_t max_logical_length = 64;

/// As `write_integer`, but fast for the 9 to 16 digits of a time too.
[[gnu::always_inline]] inline char* write_whole(char* out, std::int64_t number) {
  constexpr std::int64_t eight_digits = 100'000'000;
  if (number < eight_digits || number >= eight_digits * eight_digits) return write_integer(out, number);
  return store(write_integer(out, number / eight_digits),
               digits_of(static_cast<std::uint32_t>(number % eight_digits)));
}

char* write_any_double(char* out, double number);

/// The fewest digits that read back as this finite number.
[[gnu::always_inline]] inline char* write_double(char* out, double number) {
  // Prices and scores have few decimals, and a division proves that those read back.
  if (!(number > 0 && number < 1e8)) return write_any_double(out, number);
  const auto scaled = static_cast<std::int64_t>(number * 1e4 + 0.25);
  if (static_cast<double>(scaled) / 1e4 != number) return write_any_double(out, number);
  out = write_integer(out, scaled / 10'000);
  const auto rest = static_cast<std::uint32_t>(scaled % 10'000);
  const std::uint32_t pairs = rest / 100 | rest % 100 << 16U;
  const std::uint32_t tens = (pairs * 103 >> 10U) & 0x000F000FU;
  const std::uint32_t decimals = tens | (pairs - 10 * tens) << 8U | 0x30303030U;
  *out = '.';
  store(out + 1, decimals);
  const int zeros = std::countl_zero(decimals ^ 0x30303030U) / 8;
  return zeros == 4 ? out : out + 5 - zeros;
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
