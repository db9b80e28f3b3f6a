#include "formats/schemas/logical_text.hpp"

#include <absl/strings/escaping.h>
#include <absl/time/civil_time.h>
#include <fmt/core.h>

#include <charconv>
#include <string>

#include "base/time_text.hpp"
#include "base/utf8.hpp"
#include "formats/debezium_decimal.hpp"
#include "formats/schemas/message_schema.hpp"

namespace tidegate::logical {
namespace {

constexpr std::int64_t day_seconds = 86'400;
constexpr std::int64_t second_nanos = 1'000'000'000;
/// The days on either side of 1970 that an EventTime can hold.
constexpr std::int64_t event_days = 106'000;

}  // namespace

char* write_any_double(char* out, double number) {
  // Otherwise 100000 would be written as 1e+05.
  if (std::abs(number) < 1e15 && number == std::trunc(number))
    return write_whole(out, static_cast<std::int64_t>(number));
  return std::to_chars(out, out + max_logical_length, number).ptr;
}

char* write_float(char* out, float number) {
  if (std::abs(number) < 1e7F && number == std::trunc(number))
    return write_whole(out, static_cast<std::int64_t>(number));
  return std::to_chars(out, out + max_logical_length, number).ptr;
}

char* write_date(char* out, std::int64_t days) {
  if (days > -event_days && days < event_days) {
    write_time(out, {days * day_seconds * second_nanos});
    return out + std::string_view("YYYY-MM-DD").size();
  }
  const absl::CivilDay day = absl::CivilDay() + days;
  return fmt::format_to(out, "{:04}-{:02}-{:02}", day.year(), day.month(), day.day());
}

char* write_instant(char* out, Seconds time) {
  if (time.whole > -event_days * day_seconds && time.whole < event_days * day_seconds)
    return write_time(out, {time.whole * second_nanos + time.nanos});
  const std::int64_t rest = time.whole % day_seconds;
  out = write_date(out, time.whole / day_seconds - (rest < 0 ? 1 : 0));
  *out++ = 'T';
  out = write_time_of_day(out, {rest < 0 ? rest + day_seconds : rest, time.nanos});
  *out = 'Z';
  return out + 1;
}

char* write_time_of_day(char* out, Seconds time) {
  // MySQL's TIME is a span, which may be negative or longer than a day.
  if (time.whole < 0) {
    *out++ = '-';
    time = time.nanos == 0 ? Seconds{-time.whole, 0} : Seconds{-time.whole - 1, second_nanos - time.nanos};
  }
  out = fmt::format_to(out, "{:02}:{:02}:{:02}.{:09}", time.whole / 3600, time.whole / 60 % 60,
                       time.whole % 60, time.nanos);
  return out - (time.nanos == 0 ? 10 : time.nanos % 1'000'000 == 0 ? 6 : time.nanos % 1000 == 0 ? 3 : 0);
}

void check_decimal(std::string_view unscaled) {
  constexpr std::size_t longest = 1024;
  if (unscaled.size() > longest) refuse_value("a decimal is longer than 1,024 bytes");
}

void check_text(std::string_view text) {
  if (!is_utf8(text)) refuse_value("a string is not valid UTF-8");
}

void append_decimal(Bytes& out, std::string_view unscaled, std::int32_t scale) {
  debezium::append_unscaled(out, unscaled.empty() ? std::string(1, '\0') : std::string(unscaled), scale);
}

void append_base64(Bytes& out, std::string_view bytes) {
  out.append('"');
  out.append(absl::Base64Escape({bytes.data(), bytes.size()}));
  out.append('"');
}

void append_real(Bytes& out, double number) {
  if (!std::isfinite(number)) return static_cast<void>(out.append("null"));
  append_bare(out, [&](char* at) { return write_double(at, number); });
}

void append_real(Bytes& out, float number) {
  if (!std::isfinite(number)) return static_cast<void>(out.append("null"));
  append_bare(out, [&](char* at) { return write_float(at, number); });
}

}  // namespace tidegate::logical
