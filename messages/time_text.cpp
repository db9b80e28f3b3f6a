#include "messages/time_text.hpp"

#include <absl/time/time.h>

#include <array>
#include <cstring>
#include <stdexcept>

#include "messages/calendar_text.hpp"
#include "messages/text_cursor.hpp"

namespace tidegate {
namespace {

constexpr std::int64_t billion = 1'000'000'000;

// Without a unit, a count must fall from 2001-09-09T01:46:40Z up to 2262. Only one unit can put it there.
constexpr std::int64_t earliest_inferred = billion * billion;
constexpr std::int64_t end_of_inferred = 9'214'646'400 * billion;

/// Stands for any time that does not fit. The helpers below avoid std::optional, which is slow to return.
constexpr EventTime no_time = EventTime::min();

EventTime checked(__int128 nanos) {
  const bool fits = nanos > EventTime::min().nanos && nanos < EventTime::max().nanos;
  return fits ? EventTime{static_cast<std::int64_t>(nanos)} : no_time;
}

EventTime if_inferable(EventTime time) {
  return time.nanos >= earliest_inferred && time.nanos < end_of_inferred ? time : no_time;
}

/// The usual number: up to 19 digits, and nothing else.
bool read_plain_count(std::string_view text, std::uint64_t& count) {
  if (text.empty() || text.size() > 19 || text.front() == '0') return false;
  count = 0;
  for (const char letter : text) {
    const auto digit = static_cast<unsigned>(letter - '0');
    if (digit > 9) return false;
    count = count * 10 + digit;
  }
  return true;
}

EventTime time_of_count(std::uint64_t count, std::size_t digits, const std::optional<Duration>& unit) {
  if (unit) return checked(static_cast<__int128>(count) * unit->count());
  const std::int64_t inferred = digits == 10 ? billion : digits == 13 ? 1'000'000 : digits == 16 ? 1000 : 1;
  return if_inferable(checked(static_cast<__int128>(count) * inferred));
}

/// A number as its digits, since a double cannot hold a time to the nanosecond.
struct Decimal {
  bool negative = false;
  std::string_view whole;
  std::string_view fraction;
  int exponent = 0;
};

std::optional<Decimal> read_decimal(std::string_view text) {
  TextCursor in(text);
  Decimal number;
  number.negative = in.take('-');
  if (!number.negative) in.take('+');
  number.whole = in.take_digits();
  if (number.whole.empty()) return std::nullopt;
  if (in.take('.') && (number.fraction = in.take_digits()).empty()) return std::nullopt;
  if (in.take_word("e")) {
    const bool down = in.take('-');
    if (!down) in.take('+');
    if (!in.take_number(1, 4, number.exponent)) return std::nullopt;
    if (down) number.exponent = -number.exponent;
  }
  return in.done() ? std::optional(number) : std::nullopt;
}

/// The number times `unit`, a power of ten, rounded towards the past.
EventTime scale(const Decimal& number, std::int64_t unit) {
  std::int64_t places = static_cast<std::int64_t>(number.whole.size()) + number.exponent;
  for (; unit > 1; unit /= 10) ++places;
  __int128 nanos = 0;
  bool inexact = false;
  for (const std::string_view digits : {number.whole, number.fraction}) {
    for (const char digit : digits) {
      if (places-- > 0) {
        nanos = nanos * 10 + (digit - '0');
      } else {
        inexact = inexact || digit != '0';
      }
      if (nanos > EventTime::max().nanos) return no_time;
    }
  }
  for (; places > 0 && nanos <= EventTime::max().nanos; --places) nanos *= 10;
  return checked(number.negative ? -nanos - (inexact ? 1 : 0) : nanos);
}

EventTime time_of_decimal(const Decimal& number, const std::optional<Duration>& unit) {
  if (unit) return scale(number, unit->count());
  for (std::int64_t inferred = billion; inferred > 0; inferred /= 1000) {
    if (const EventTime time = if_inferable(scale(number, inferred)); time != no_time) return time;
  }
  return no_time;
}

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

char* write_pair(char* out, unsigned number) {
  static constexpr auto pairs = [] {
    std::array<std::array<char, 2>, 100> all{};
    for (int at = 0; at < 100; ++at)
      all[at] = {static_cast<char>('0' + at / 10), static_cast<char>('0' + at % 10)};
    return all;
  }();
  std::memcpy(out, pairs[number].data(), 2);
  return out + 2;
}

char* write_field(char* out, char separator, unsigned number) {
  *out = separator;
  return write_pair(out + 1, number);
}

char* write_triple(char* out, unsigned number) {
  return write_field(out, static_cast<char>('0' + number / 100), number % 100);
}

}  // namespace

/// The rules for times that are written as dates.
struct TimeReader::Calendar {
  std::optional<TimePattern> pattern;
  std::optional<int> fixed_offset;
  absl::TimeZone zone;  ///< Used if there is no fixed offset.

  explicit Calendar(const TimeRules& rules)
      : fixed_offset(rules.zone.empty() ? 0 : read_utc_offset(rules.zone)) {
    if (!rules.format.empty()) pattern.emplace(rules.format);
    if (fixed_offset) return;
    // Abseil also takes paths and `localtime`, by which the same input would read differently elsewhere.
    const bool is_name = rules.zone.front() != '/' && rules.zone.find_first_of(".:") == std::string::npos &&
                         rules.zone != "localtime";
    if (!is_name || !absl::LoadTimeZone(rules.zone, &zone)) {
      throw std::invalid_argument("`" + rules.zone + "` is not a known time zone");
    }
  }

  EventTime time_of(const ClockReading& reading) const {
    __int128 seconds = reading.seconds;
    if (reading.offset) {
      seconds -= *reading.offset;
    } else if (fixed_offset) {
      seconds -= *fixed_offset;
    } else {
      // An hour that the clocks repeat or skip is read by the offset from before the change.
      seconds = absl::ToUnixSeconds(zone.At(absl::CivilSecond() + reading.seconds).pre);
    }
    return checked(seconds * billion + reading.nanos);
  }
};

TimeReader::TimeReader(TimeRules rules)
    : rules_(std::move(rules)), calendar_(std::make_shared<const Calendar>(rules_)) {}

EventTime TimeReader::read_or_min(std::string_view text) const {
  text = trimmed(text);
  if (const auto& pattern = calendar_->pattern) {
    if (const auto reading = pattern->read(text)) return calendar_->time_of(*reading);
    // 2026134510 under `%Y%m%d%H` is a wrong date, not a count of seconds.
    if (pattern->fits(text)) return no_time;
  }
  if (std::uint64_t count = 0; read_plain_count(text, count)) {
    return time_of_count(count, text.size(), rules_.unit);
  }
  // Eight digits are a count, even if they could be a date.
  if (text.size() > 8) {
    if (const auto reading = read_iso_time(text)) return calendar_->time_of(*reading);
  }
  const auto number = read_decimal(text);
  return number ? time_of_decimal(*number, rules_.unit) : no_time;
}

std::string TimeReader::explain(std::string_view text) const {
  constexpr std::size_t most_shown = 64;
  constexpr const char* out_of_range = " is outside the times that can be kept, from 1677 to 2262";
  const std::string shown =
      "`" + std::string(text.substr(0, most_shown)) + (text.size() > most_shown ? "...`" : "`");
  text = trimmed(text);
  if (const auto& pattern = calendar_->pattern; pattern && pattern->fits(text)) {
    return shown + (pattern->read(text) ? out_of_range : " is no real date and time by `time_format`");
  }
  if (read_decimal(text)) {
    if (rules_.unit) return shown + out_of_range + "; is `time_unit` right?";
    return shown + " is not between 2001-09-09 and 2262 in any unit; set `time_unit` to s, ms, us or ns";
  }
  if (read_iso_time(text)) return shown + out_of_range;
  if (calendar_->pattern) return shown + " does not follow `time_format` (" + rules_.format + ") or ISO 8601";
  return shown + " is not a number or a real ISO 8601 time; other forms need `time_format`";
}

char* write_time(char* out, EventTime time) {
  std::int64_t seconds = time.nanos / billion;
  std::int64_t fraction = time.nanos % billion;
  if (fraction < 0) {
    fraction += billion;
    --seconds;
  }
  const std::chrono::sys_seconds instant{std::chrono::seconds{seconds}};
  const auto midnight = std::chrono::floor<std::chrono::days>(instant);
  const std::chrono::year_month_day date{midnight};
  const auto year = static_cast<unsigned>(static_cast<int>(date.year()));
  const auto clock = static_cast<unsigned>((instant - midnight).count());
  out = write_pair(write_pair(out, year / 100), year % 100);
  out = write_field(out, '-', static_cast<unsigned>(date.month()));
  out = write_field(out, '-', static_cast<unsigned>(date.day()));
  out = write_field(out, 'T', clock / 3600);
  out = write_field(out, ':', clock / 60 % 60);
  out = write_field(out, ':', clock % 60);
  if (const auto nanos = static_cast<unsigned>(fraction); nanos != 0) {
    *out++ = '.';
    out = write_triple(out, nanos / 1'000'000);
    if (nanos % 1'000'000 != 0) out = write_triple(out, nanos / 1000 % 1000);
    if (nanos % 1000 != 0) out = write_triple(out, nanos % 1000);
  }
  *out++ = 'Z';
  return out;
}

std::string format_time(EventTime time) {
  std::array<char, max_time_length> text{};
  return {text.data(), write_time(text.data(), time)};
}

}  // namespace tidegate
