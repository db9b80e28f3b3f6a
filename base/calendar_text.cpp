#include "base/calendar_text.hpp"

#include <array>
#include <charconv>
#include <chrono>
#include <span>
#include <stdexcept>

#include "base/text_cursor.hpp"

namespace tidegate {
namespace {

constexpr std::array<std::string_view, 12> month_names = {"january",   "february", "march",    "april",
                                                          "may",       "june",     "july",     "august",
                                                          "september", "october",  "november", "december"};
constexpr std::array<std::string_view, 7> day_names = {"monday", "tuesday",  "wednesday", "thursday",
                                                       "friday", "saturday", "sunday"};

struct Fields {
  int year = 1970;
  int month = 1;
  int day = 1;
  int hour = 0;
  int minute = 0;
  int second = 0;
  int nanos = 0;
  std::optional<int> offset;
};

/// The fields that only a pattern can give.
struct PatternFields : Fields {
  int day_of_year = -1;
  int half_day_hour = -1;
  bool afternoon = false;
  std::optional<std::int64_t> epoch_seconds;
};

std::optional<CivilTime> civil_time_of(const Fields& fields) {
  const std::chrono::year_month_day date{std::chrono::year{fields.year},
                                         std::chrono::month{static_cast<unsigned>(fields.month)},
                                         std::chrono::day{static_cast<unsigned>(fields.day)}};
  const bool end_of_day = fields.hour == 24 && fields.minute == 0 && fields.second == 0 && fields.nanos == 0;
  if (!date.ok() || (fields.hour > 23 && !end_of_day) || fields.minute > 59 || fields.second > 60) {
    return std::nullopt;
  }
  const std::int64_t days = std::chrono::sys_days{date}.time_since_epoch().count();
  // All of a leap second reads as the instant at which it ends, which keeps records in order.
  return CivilTime{((days * 24 + fields.hour) * 60 + fields.minute) * 60 + fields.second,
                   fields.second == 60 ? 0 : fields.nanos, fields.offset};
}

bool take_fraction(TextCursor& in, int& nanos) {
  const std::string_view digits = in.take_digits();
  nanos = 0;
  for (std::size_t at = 0; at < 9; ++at) nanos = nanos * 10 + (at < digits.size() ? digits[at] - '0' : 0);
  return !digits.empty();
}

bool take_offset(TextCursor& in, std::optional<int>& offset) {
  offset = 0;
  if (in.take('Z') || in.take('z')) return true;
  const bool named = in.take_word("utc") || in.take_word("gmt");
  const bool west = in.take('-');
  if (!west && !in.take('+')) return named;
  int hours = 0;
  int minutes = 0;
  if (!in.take_number(named ? 1 : 2, 2, hours)) return false;
  if ((in.take(':') || in.at_digit()) && !in.take_number(2, 2, minutes)) return false;
  offset = (hours * 60 + minutes) * (west ? -60 : 60);
  return hours < 24 && minutes < 60;
}

bool take_iso_date(TextCursor& in, Fields& fields) {
  if (!in.take_number(4, 4, fields.year)) return false;
  const bool dashes = in.take('-');
  return in.take_number(2, 2, fields.month) && in.take('-') == dashes && in.take_number(2, 2, fields.day);
}

bool take_iso_clock(TextCursor& in, Fields& fields) {
  if (!in.take_number(2, 2, fields.hour)) return false;
  const bool colons = in.take(':');
  if (!colons && !in.at_digit()) return true;
  if (!in.take_number(2, 2, fields.minute)) return false;
  if (!(colons ? in.take(':') : in.at_digit())) return true;
  if (!in.take_number(2, 2, fields.second)) return false;
  return !(in.take('.') || in.take(',')) || take_fraction(in, fields.nanos);
}

/// Takes a name or its first three letters, and numbers it from 1.
bool take_name(TextCursor& in, std::span<const std::string_view> names, int& number) {
  for (std::size_t at = 0; at < names.size(); ++at) {
    if (!in.take_word(names[at]) && !in.take_word(names[at].substr(0, 3))) continue;
    number = static_cast<int>(at) + 1;
    return true;
  }
  return false;
}

bool take_epoch_seconds(TextCursor& in, PatternFields& fields) {
  const std::string_view digits = in.take_digits();
  return std::from_chars(digits.begin(), digits.end(), fields.epoch_seconds.emplace()).ec == std::errc{};
}

bool take_directive(TextCursor& in, char directive, PatternFields& fields) {
  int weekday = 0;
  switch (directive) {
    case 'Y':
      return in.take_number(4, 4, fields.year);
    case 'y':
      if (!in.take_number(2, 2, fields.year)) return false;
      fields.year += fields.year < 69 ? 2000 : 1900;
      return true;
    case 'm':
      return in.take_number(1, 2, fields.month);
    case 'b':
      return take_name(in, month_names, fields.month);
    case 'd':
      return in.take_number(1, 2, fields.day);
    case 'j':
      return in.take_number(1, 3, fields.day_of_year);
    case 'a':
      return take_name(in, day_names, weekday);
    case 'H':
      return in.take_number(1, 2, fields.hour);
    case 'I':
      return in.take_number(1, 2, fields.half_day_hour);
    case 'p':
      fields.afternoon = in.take_word("pm");
      return fields.afternoon || in.take_word("am");
    case 'M':
      return in.take_number(1, 2, fields.minute);
    case 'S':
      return in.take_number(1, 2, fields.second);
    case 'f':
      return take_fraction(in, fields.nanos);
    case 's':
      return take_epoch_seconds(in, fields);
    case 'z':
      return take_offset(in, fields.offset);
    default:
      return in.take('%');
  }
}

bool take_pattern(std::string_view steps, std::string_view text, PatternFields& fields) {
  TextCursor in(text);
  for (std::size_t at = 0; at < steps.size(); ++at) {
    if (steps[at] == ' ') {
      while (in.take(' ') || in.take('\t')) continue;
    } else if (steps.substr(at).starts_with(".%f")) {
      // Many writers leave out a fraction of zero.
      if (in.take('.') && !take_fraction(in, fields.nanos)) return false;
      at += 2;
    } else if (steps[at] == '%' ? !take_directive(in, steps[++at], fields) : !in.take(steps[at])) {
      return false;
    }
  }
  return in.done();
}

/// Expands a directive into those that `take_directive` knows.
std::string spell_out(char directive) {
  static constexpr std::array<std::pair<char, std::string_view>, 15> shorthands = {{{'F', "%Y-%m-%d"},
                                                                                    {'T', "%H:%M:%S"},
                                                                                    {'R', "%H:%M"},
                                                                                    {'D', "%m/%d/%y"},
                                                                                    {'r', "%I:%M:%S %p"},
                                                                                    {'e', " %d"},
                                                                                    {'k', " %H"},
                                                                                    {'l', " %I"},
                                                                                    {'B', "%b"},
                                                                                    {'h', "%b"},
                                                                                    {'A', "%a"},
                                                                                    {'P', "%p"},
                                                                                    {'Z', "%z"},
                                                                                    {'n', " "},
                                                                                    {'t', " "}}};
  for (const auto& [shorthand, meaning] : shorthands) {
    if (shorthand == directive) return std::string(meaning);
  }
  std::string itself = {'%', directive};
  if (std::string_view("YymbdjaHIpMSfsz%").find(directive) != std::string_view::npos) return itself;
  throw std::invalid_argument("`" + itself + "` is not a directive that can be read");
}

}  // namespace

std::optional<CivilTime> read_iso_time(std::string_view text) {
  TextCursor in(text);
  Fields fields;
  if (!take_iso_date(in, fields)) return std::nullopt;
  if (in.done()) return civil_time_of(fields);
  if (!(in.take('T') || in.take(' ') || in.take('t')) || !take_iso_clock(in, fields)) return std::nullopt;
  if (in.done()) return civil_time_of(fields);
  in.take(' ');
  return take_offset(in, fields.offset) && in.done() ? civil_time_of(fields) : std::nullopt;
}

std::optional<int> read_utc_offset(std::string_view text) {
  TextCursor in(text);
  std::optional<int> offset;
  return take_offset(in, offset) && in.done() ? offset : std::nullopt;
}

TimePattern::TimePattern(std::string_view format) {
  for (std::size_t at = 0; at < format.size(); ++at) {
    if (format[at] != '%') {
      steps_ += format[at];
      continue;
    }
    // Flags say how to pad when writing. Reading takes any padding.
    at = format.find_first_not_of("-_0:", at + 1);
    if (at == std::string_view::npos) throw std::invalid_argument("it ends in the middle of a directive");
    steps_ += spell_out(format[at]);
  }
  std::string used;
  for (std::size_t at = 0; at < steps_.size(); ++at) {
    if (steps_[at] == '%') used += steps_[++at];
  }
  const auto has = [&](const char* any) { return used.find_first_of(any) != std::string::npos; };
  if (!has("s") && !(has("Yy") && (has("j") || (has("mb") && has("d"))))) {
    throw std::invalid_argument("it must give the year, the month and the day, as `%Y-%m-%d` does");
  }
  if (has("I") != has("p")) throw std::invalid_argument("`%I` and `%p` go together; `%H` counts 24 hours");
}

std::optional<CivilTime> TimePattern::read(std::string_view text) const {
  PatternFields fields;
  if (!take_pattern(steps_, text, fields)) return std::nullopt;
  if (fields.epoch_seconds) return CivilTime{*fields.epoch_seconds, fields.nanos, 0};
  if (fields.half_day_hour == 0 || fields.half_day_hour > 12) return std::nullopt;
  if (fields.half_day_hour > 0) fields.hour = fields.half_day_hour % 12 + (fields.afternoon ? 12 : 0);
  if (fields.day_of_year >= 0) {
    const std::chrono::year year{fields.year};
    const std::chrono::year_month_day date{std::chrono::sys_days{year / 1 / 1} +
                                           std::chrono::days{fields.day_of_year - 1}};
    if (date.year() != year) return std::nullopt;
    fields.month = static_cast<int>(static_cast<unsigned>(date.month()));
    fields.day = static_cast<int>(static_cast<unsigned>(date.day()));
  }
  return civil_time_of(fields);
}

bool TimePattern::fits(std::string_view text) const {
  PatternFields fields;
  return take_pattern(steps_, text, fields);
}

}  // namespace tidegate
