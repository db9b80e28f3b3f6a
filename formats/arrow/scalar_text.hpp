#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "base/fast_text.hpp"
#include "base/time_text.hpp"

// Writes the numbers and times of binary formats as text. Each function returns the end of its text, and may
// write past that, but stays within `max_scalar_length` bytes.
namespace tidegate::scalars {

inline constexpr std::size_t max_scalar_length = 192;

/// As `write_integer`, but also fast for the counts of up to 16 digits that times are.
[[gnu::always_inline]] inline char* write_long(char* out, std::int64_t number) {
  constexpr std::int64_t eight_digits = 100'000'000;
  if (number < eight_digits) return write_integer(out, number);
  return store(write_integer(out, number / eight_digits),
               digits_of(static_cast<std::uint32_t>(number % eight_digits)));
}

/// The shortest number that reads back the same, with a point or an exponent. Null if it is not finite.
char* write_shortest(char* out, double number);
char* write_shortest(char* out, float number);
/// The same for the bits of a float of two bytes.
char* write_half(char* out, std::uint16_t bits);

/// As `write_shortest`. Most amounts have few decimals, and no other number of 15 digits or fewer can read
/// back as the same double, so they need no search for the shortest.
[[gnu::always_inline]] inline char* write_double(char* out, double number) {
  const double size = std::abs(number);
  if (!(size < 1e8)) return write_shortest(out, number);
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): a wrong rounding fails the next line's test.
  const auto millionths = static_cast<std::int64_t>(size * 1e6 + 0.5);
  if (static_cast<double>(millionths) / 1e6 != size) return write_shortest(out, number);
  *out = '-';
  out = write_integer(out + (std::signbit(number) ? 1 : 0), millionths / 1'000'000);
  *out = '.';
  const Word decimals = digits_of(static_cast<std::uint32_t>(millionths % 1'000'000 * 100));
  const int zeros = std::countl_zero((decimals ^ in_every_byte('0')) | 1U) / 8;
  return store(out + 1, decimals) - zeros;
}

/// A little-endian integer of 4, 8, 16 or 32 bytes, with `scale` of its digits after the point.
char* write_decimal(char* out, const char* bytes, std::size_t width, int scale);

/// Sixteen bytes in the usual five groups.
char* write_uuid(char* out, const char* bytes);

/// Writes counts of a unit since 1970, in any year. It keeps the text of the last day, as `TimeWriter` does.
class CalendarWriter {
 public:
  /// A second has ten to the power of `scale` units.
  explicit CalendarWriter(int scale) {
    for (; scale > 0; --scale) unit_nanos_ /= 10;
  }

  /// RFC 3339, in UTC.
  [[gnu::always_inline]] char* write_utc(char* out, std::int64_t count) {
    EventTime time;
    if (__builtin_mul_overflow(count, unit_nanos_, &time.nanos) || !time.finite())
      return write_far(out, count);
    return near_.write(out, time);
  }
  /// The same without a zone.
  char* write_local(char* out, std::int64_t count) { return write_utc(out, count) - 1; }
  char* write_date(char* out, std::int64_t count);
  char* write_time_of_day(char* out, std::int64_t count);

 private:
  /// For a time that nanoseconds cannot hold, such as the year 9999 that stands for "never".
  char* write_far(char* out, std::int64_t count) const;

  std::int64_t unit_nanos_ = 1'000'000'000;
  TimeWriter near_;
};

}  // namespace tidegate::scalars
