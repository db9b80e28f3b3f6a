#pragma once

#include <cstddef>
#include <cstdint>

#include "base/fast_text.hpp"
#include "base/time_text.hpp"
#include "formats/schemas/logical_text.hpp"

// Writes the numbers and times of binary formats as text. Each function returns the end of its text, and may
// write past that, but stays within `max_scalar_length` bytes.
namespace tidegate::scalars {

inline constexpr std::size_t max_scalar_length = 192;

/// The shortest number that reads back the same, with a point or an exponent. Null if it is not finite.
char* write_shortest(char* out, double number);
char* write_shortest(char* out, float number);
/// The same for the bits of a float of two bytes.
char* write_half(char* out, std::uint16_t bits);

/// As `write_shortest`, but fast for the few decimals that most amounts have. `scaled` is what
/// `logical::ten_thousandths` gives.
[[gnu::always_inline]] inline char* write_double(char* out, double number, std::uint64_t scaled) {
  // A round number from 100,000 on is shorter with an exponent.
  if (scaled == 0 || (scaled >= 1'000'000'000 && scaled % 10'000 == 0)) return write_shortest(out, number);
  return logical::write_ten_thousandths(out, scaled, 1);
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
