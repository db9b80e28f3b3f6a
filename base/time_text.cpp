#include "base/time_text.hpp"

#include <absl/time/time.h>

#include <array>
#include <bit>
#include <limits>
#include <stdexcept>

#include "base/calendar_text.hpp"
#include "base/fast_text.hpp"
#include "base/text_cursor.hpp"
#include "base/time_counts.hpp"
#include "base/time_formats.hpp"
#include "base/trim.hpp"
#include "base/zone_names.hpp"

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

/// The fast path: up to 19 digits, and nothing else.
bool read_plain_count(std::string_view text, std::uint64_t& count) {
  if (text.empty() || text.size() > 19 || text.front() == '0') return false;
  count = 0;
  for (; text.size() >= sizeof(Word); text.remove_prefix(sizeof(Word))) {
    const Word word = load<Word>(text.data());
    if (non_digits(word) != 0) return false;
    count = count * 100'000'000 + value_of_digits(word);
  }
  for (const char byte : text) {
    const auto digit = static_cast<unsigned>(byte - '0');
    if (digit > 9) return false;
    count = count * 10 + digit;
  }
  return true;
}

std::int64_t unit_of_count(std::size_t digits, const std::optional<Duration>& unit) {
  if (unit) return unit->count();
  return digits == 10 ? billion : digits == 13 ? 1'000'000 : digits == 16 ? 1000 : 1;
}

EventTime time_of_count(std::uint64_t count, std::size_t digits, const std::optional<Duration>& unit) {
  const EventTime time = checked(static_cast<__int128>(count) * unit_of_count(digits, unit));
  return unit ? time : if_inferable(time);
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

  static EventTime at_offset(const CivilTime& civil, int offset) {
    return checked((static_cast<__int128>(civil.seconds) - offset) * billion + civil.nanos);
  }

  /// An hour that the clocks skip is read with the offset from before the change.
  static EventTime in_zone(const CivilTime& civil, absl::TimeZone where, Repeated reading) {
    const absl::TimeZone::TimeInfo found = where.At(absl::CivilSecond() + civil.seconds);
    const bool is_repeated = found.kind == absl::TimeZone::TimeInfo::REPEATED;
    if (is_repeated && reading == Repeated::neither) return no_time;
    const absl::Time time = is_repeated && reading == Repeated::later ? found.post : found.pre;
    return checked(static_cast<__int128>(absl::ToUnixSeconds(time)) * billion + civil.nanos);
  }

  EventTime time_of(const CivilTime& civil, Repeated reading) const {
    if (civil.offset) return at_offset(civil, *civil.offset);
    return fixed_offset ? at_offset(civil, *fixed_offset) : in_zone(civil, zone, reading);
  }

  /// A count of days is a date, so it starts at the zone's midnight as a written date does.
  EventTime time_of_days(const Decimal& days) const {
    // A day is 864 times a power of ten of nanoseconds.
    const EventTime parts = scale(days, 100 * billion);
    const EventTime local = parts == no_time ? no_time : checked(static_cast<__int128>(parts.nanos) * 864);
    if (local == no_time) return no_time;
    return time_of({local.nanos / billion, static_cast<int>(local.nanos % billion)}, Repeated::earlier);
  }

  /// The time before a zone's name, if there is one that the name can follow.
  std::optional<CivilTime> read_before(const ZoneSuffix& suffix) const {
    std::optional<CivilTime> civil = pattern ? pattern->read(suffix.time) : std::nullopt;
    if (!civil) civil = read_iso_time(suffix.time);
    if (suffix.is_abbreviation) return civil && civil->offset ? civil : std::nullopt;
    return civil || pattern ? civil : read_common_time_format(suffix.time);
  }

  /// An offset says more than the name after it, since it also settles a repeated hour.
  static EventTime in_named_zone(const CivilTime& civil, std::string_view name, Repeated reading) {
    if (civil.offset) return at_offset(civil, *civil.offset);
    if (const std::optional<int> offset = read_utc_offset(name)) return at_offset(civil, *offset);
    const std::optional<absl::TimeZone> named = find_zone(name);
    return named ? in_zone(civil, *named, reading) : no_time;
  }
};

TimeReader::TimeReader(TimeRules rules)
    : rules_(std::move(rules)), calendar_(std::make_shared<const Calendar>(rules_)) {
  if (calendar_->pattern) return;
  for (std::size_t digits = 9; digits <= 16; ++digits) {
    const auto unit = static_cast<std::uint64_t>(unit_of_count(digits, rules_.unit));
    const auto end = static_cast<std::uint64_t>(rules_.unit ? EventTime::max().nanos : end_of_inferred);
    counts_[digits - 9] = {rules_.unit ? 0 : earliest_inferred / unit, end / unit, unit};
  }
}

TimeCounts::TimeCounts(const TimeRules& rules) {
  // Digits may fit a pattern, and a count of days starts at the zone's midnight.
  if (!rules.format.empty() || rules.unit == std::chrono::days{1}) return;
  if (rules.unit) {
    ranges_[0] = {0, EventTime::max().nanos / rules.unit->count(), rules.unit->count()};
    return;
  }
  std::int64_t unit = billion;
  for (Range& range : ranges_) {
    range = {earliest_inferred / unit, end_of_inferred / unit, unit};
    unit /= 1000;
  }
}

EventTime TimeReader::read_any(std::string_view text, Repeated reading) const {
  text = trimmed(text, " ");
  if (const auto& pattern = calendar_->pattern) {
    if (const auto civil = pattern->read(text)) return calendar_->time_of(*civil, reading);
    // 2026134510 under `%Y%m%d%H` is a wrong date, not a count of seconds.
    if (pattern->fits(text)) return no_time;
  }
  const bool counts_days = rules_.unit == std::chrono::days{1};
  if (std::uint64_t count = 0; !counts_days && read_plain_count(text, count)) {
    return time_of_count(count, text.size(), rules_.unit);
  }
  // Eight digits are a count, even if they could be a date.
  if (text.size() > 8) {
    if (const auto civil = read_iso_time(text)) return calendar_->time_of(*civil, reading);
  }
  if (const auto number = read_decimal(text))
    return counts_days ? calendar_->time_of_days(*number) : time_of_decimal(*number, rules_.unit);
  if (const auto suffix = split_zone_suffix(text)) {
    if (const auto civil = calendar_->read_before(*suffix))
      return Calendar::in_named_zone(*civil, suffix->name, reading);
  }
  const auto spelled = calendar_->pattern ? std::nullopt : read_common_time_format(text);
  return spelled ? calendar_->time_of(*spelled, reading) : no_time;
}

std::string TimeReader::explain(std::string_view text) const {
  constexpr std::size_t max_shown = 64;
  constexpr const char* out_of_range = " is outside the times that can be kept, from 1677 to 2262";
  const std::string shown =
      "`" + std::string(text.substr(0, max_shown)) + (text.size() > max_shown ? "...`" : "`");
  text = trimmed(text, " ");
  if (const auto& pattern = calendar_->pattern; pattern && pattern->fits(text)) {
    return shown + (pattern->read(text) ? out_of_range : " is no real date and time by `time_format`");
  }
  if (read_decimal(text)) {
    if (rules_.unit) return shown + out_of_range + "; is `time_unit` right?";
    return shown + " is not between 2001-09-09 and 2262 in any unit; set `time_unit` to d, s, ms, us or ns";
  }
  if (read_iso_time(text)) return shown + out_of_range;
  if (const auto suffix = split_zone_suffix(text)) {
    if (const auto civil = calendar_->read_before(*suffix)) {
      const bool is_known = civil->offset || read_utc_offset(suffix->name) || find_zone(suffix->name);
      return shown + (is_known ? out_of_range : " names a time zone that is not known");
    }
    if (read_iso_time(suffix->time) && suffix->name.front() >= 'A') {
      return shown +
             " ends in an abbreviation that several zones may use; write an offset or a name such as "
             "Europe/Berlin, or put it in `time_format` and set `time_zone`";
    }
  }
  if (calendar_->pattern) return shown + " does not follow `time_format` (" + rules_.format + ") or ISO 8601";
  if (read_common_time_format(text)) return shown + out_of_range;
  if (const std::vector<std::string> formats = ambiguous_date_formats(text); !formats.empty()) {
    return shown + " may have the day or the month first, which is never guessed; set `time_format` to \"" +
           formats.front() + (formats.size() > 1 ? "\" or \"" + formats.back() : "") + '"';
  }
  return shown + " is not a number or a real ISO 8601 time; other forms need `time_format`";
}

constinit const std::array<std::uint32_t, 1000> TimeWriter::three_digits = [] {
  std::array<std::uint32_t, 1000> table{};
  for (std::uint32_t number = 0; number < table.size(); ++number)
    table[number] = static_cast<std::uint32_t>(digits_of(number) >> 40U);
  return table;
}();

void TimeWriter::set_day(EventTime time) {
  constexpr auto length = static_cast<std::int64_t>(day_nanos);
  const std::int64_t day = time.nanos / length - (time.nanos % length < 0 ? 1 : 0);
  day_start_ = static_cast<std::uint64_t>(day) * day_nanos;
  is_before_1970_ = day < 0;
  const std::chrono::year_month_day date{std::chrono::sys_days{std::chrono::days{day}}};
  const Word digits =
      digits_of(static_cast<unsigned>(static_cast<int>(date.year())) * 10'000 +
                static_cast<unsigned>(date.month()) * 100 + static_cast<unsigned>(date.day()));
  const auto at = std::bit_cast<std::array<char, sizeof(Word)>>(digits);
  day_ = {at[0], at[1], at[2], at[3], '-', at[4], at[5], '-', at[6], at[7], 'T'};
}

char* write_time(char* out, EventTime time) {
  thread_local TimeWriter writer;
  return writer.write(out, time);
}

std::string format_time(EventTime time) {
  std::array<char, max_time_length> text{};
  return {text.data(), write_time(text.data(), time)};
}

}  // namespace tidegate
