#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/fast_text.hpp"
#include "base/time.hpp"

namespace tidegate {

/// Parses a source's times by its settings. Immutable, so threads may share one.
class TimeReader {
 public:
  /// Throws std::invalid_argument if the zone is unknown or the format cannot be used.
  explicit TimeReader(TimeRules rules);

  /// Which reading to give of a local time in an hour that the clocks repeat.
  enum class Repeated : std::uint8_t { earlier, later, neither };

  /// Reads a JSON number, or the contents of a string. The result is finite.
  std::optional<EventTime> read(std::string_view text, Repeated reading = Repeated::earlier) const {
    const EventTime time = read_or_min(text, reading);
    return time == EventTime::min() ? std::nullopt : std::optional(time);
  }

  /// The same with minus infinity for none, for the loop over records: GCC copies an optional through memory.
  [[gnu::always_inline]] EventTime read_or_min(std::string_view text,
                                               Repeated reading = Repeated::earlier) const {
    if (const std::size_t more = text.size() - sizeof(Word); more - 1 < sizeof(Word) && text.front() != '0') {
      const Word high = right_aligned(load<Word>(text.data()), more);
      const Word low = load<Word>(text.data() + more);
      const CountRange& range = counts_[more - 1];
      if ((non_digits(high) | non_digits(low)) == 0) {
        const std::uint64_t count = value_of_digits(high) * 100'000'000 + value_of_digits(low);
        if (count >= range.least && count < range.end) return {static_cast<std::int64_t>(count * range.unit)};
      }
    }
    return read_any(text, reading);
  }

  /// Says why `read` rejected this text, and names the setting that would help.
  std::string explain(std::string_view text) const;

 private:
  struct Calendar;
  /// The counts that are times, and their unit in nanoseconds.
  struct CountRange {
    std::uint64_t least = 0;
    std::uint64_t end = 0;
    std::uint64_t unit = 1;
  };

  EventTime read_any(std::string_view text, Repeated reading) const;

  std::array<CountRange, sizeof(Word)> counts_;  ///< For 9 to 16 digits, which most times have.
  TimeRules rules_;
  std::shared_ptr<const Calendar> calendar_;
};

inline constexpr std::size_t max_time_length = 30;

/// Writes finite times as RFC 3339 in UTC with 0, 3, 6 or 9 decimals. It keeps the text of the last day,
/// which consecutive times mostly share.
class TimeWriter {
 public:
  /// Returns the end. It may write past that, but stays within `max_time_length` bytes.
  [[gnu::always_inline]] char* write(char* out, EventTime time) {
    if (static_cast<std::uint64_t>(time.nanos) - day_start_ >= day_nanos ||
        (time.nanos < 0) != is_before_1970_)
      set_day(time);
    const std::uint64_t into_day = static_cast<std::uint64_t>(time.nanos) - day_start_;
    const auto seconds = static_cast<std::uint32_t>(into_day / 1'000'000'000);
    const auto nanos = static_cast<std::uint32_t>(into_day % 1'000'000'000);
    const std::uint32_t minutes = seconds / 60;
    const std::uint32_t micros = nanos / 1000;
    const auto two_digits = [](std::uint32_t number) { return Word{three_digits[number] >> 8U}; };
    std::memcpy(out, day_.data(), day_.size());
    store(out + 11, two_digits(minutes / 60) | Word{':'} << 16U | two_digits(minutes % 60) << 24U |
                        Word{':'} << 40U | two_digits(seconds % 60) << 48U);
    out[19] = '.';
    store(out + 20, three_digits[micros / 1000]);
    store(out + 23, three_digits[micros % 1000]);
    store(out + 26, three_digits[nanos % 1000]);
    out += nanos % 1000 != 0 ? 29 : micros % 1000 != 0 ? 26 : nanos != 0 ? 23 : 19;
    *out = 'Z';
    return out + 1;
  }

 private:
  static constexpr std::uint64_t day_nanos = 86'400'000'000'000;
  static const std::array<std::uint32_t, 1000> three_digits;

  void set_day(EventTime time);

  std::uint64_t day_start_ = 0;  ///< It wraps round, since the first day starts before the least time.
  bool is_before_1970_ = false;
  std::array<char, 16> day_{"1970-01-01T"};
};

/// As `TimeWriter::write`.
char* write_time(char* out, EventTime time);
std::string format_time(EventTime time);

/// Reads `250ms`, `1.5s`, `1h30m`, `7d` or `-1ns`.
std::optional<Duration> parse_duration(std::string_view text);
/// The inverse of `parse_duration`, and `never` for `forever`.
std::string format_duration(Duration span);

}  // namespace tidegate
