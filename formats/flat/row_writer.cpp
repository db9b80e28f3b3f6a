#include "formats/flat/row_writer.hpp"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/json_members.hpp"
#include "base/json_text.hpp"
#include "formats/flat/member_picker.hpp"
#include "formats/flat/row_cursor.hpp"
#include "plan/expression/scalar.hpp"

namespace tidegate {
namespace {

/// A JSON number with no exponent, and so few digits that a double holds them and their scale exactly.
struct ShortNumber {
  static std::optional<ShortNumber> read(std::string_view text) {
    constexpr std::size_t always_exact = 15;
    if (text.empty() || text.size() > always_exact) return std::nullopt;
    ShortNumber number{.is_negative = text.front() == '-'};
    bool is_fraction = false;
    for (const char byte : text.substr(number.is_negative ? 1 : 0)) {
      if (byte > '9') return std::nullopt;
      if (byte == '.') {
        is_fraction = true;
        continue;
      }
      number.digits = 10 * number.digits + (byte - '0');
      if (is_fraction) number.scale *= 10;
    }
    return number;
  }

  std::int64_t digits = 0;
  std::int64_t scale = 1;
  bool is_negative = false;
};

void append_long(std::int64_t number, Bytes& out) {
  out.commit(write_varint(out.room(max_varint_length), zigzag(number)));
}

/// A number's digits, or a text as it stands. Empty for any other value.
std::string digits_in(const Value& value) {
  if (value.kind == ValueKind::integer || value.kind == ValueKind::real) return value.json();
  return std::string(value.kind == ValueKind::number || value.is_string() ? value.text : "");
}

/// The number times ten to the power of `scale`, if that is whole and has at most `precision` digits.
std::optional<WideInteger> scaled_number(const Value& value, int precision, int scale) {
  const std::string text = digits_in(value);
  if (sql::parse_number(text).is_null()) return std::nullopt;
  const std::size_t mark = std::min(text.find_first_of("eE"), text.size());
  std::int64_t shift = scale;
  if (mark < text.size()) {
    int exponent = 0;
    const char* const begin = text.data() + mark + (text[mark + 1] == '+' ? 2 : 1);
    if (std::from_chars(begin, text.data() + text.size(), exponent).ec != std::errc{}) return std::nullopt;
    shift += exponent;
  }
  std::string digits;
  bool is_fraction = false;
  for (const char byte : std::string_view(text).substr(0, mark)) {
    is_fraction |= byte == '.';
    if (!absl::ascii_isdigit(byte)) continue;
    if (byte != '0' || !digits.empty()) digits += byte;
    shift -= is_fraction ? 1 : 0;
  }
  for (; digits.ends_with('0'); ++shift) digits.pop_back();
  if (digits.empty()) return 0;
  if (shift < 0 || std::ssize(digits) + shift > precision) return std::nullopt;
  WideInteger number = 0;
  for (const char digit : digits.append(static_cast<std::size_t>(shift), '0'))
    number = number * 10 + (digit - '0');
  return text.find('-') < mark ? -number : number;
}

bool write_bigint(const ColumnType& type, const Value& value, Bytes& out) {
  std::int64_t number = value.integer();
  const char* const end = value.text.data() + value.text.size();
  const auto is_plain = [&] {
    const auto [stop, fault] = std::from_chars(value.text.data(), end, number);
    return fault == std::errc{} && stop == end;
  };
  if (value.kind != ValueKind::integer && (value.kind != ValueKind::number || !is_plain())) {
    const std::optional<WideInteger> wide = scaled_number(value, ColumnType::max_precision, 0);
    if (!wide || static_cast<std::int64_t>(*wide) != *wide) return false;
    number = static_cast<std::int64_t>(*wide);
  }
  if (type.is_narrow && static_cast<std::int32_t>(number) != number) return false;
  RowWriter::write_integer(number, out);
  return true;
}

bool write_double(const Value& value, Bytes& out) {
  constexpr std::size_t always_exact = 15;
  double number = value.real();
  const auto is_short = [&] {
    return value.kind == ValueKind::number && value.text.size() <= always_exact &&
           std::from_chars(value.text.data(), value.text.data() + value.text.size(), number).ec ==
               std::errc{};
  };
  if (value.kind != ValueKind::real && !is_short()) {
    const sql::Scalar read = value.kind == ValueKind::integer ? sql::Scalar::of_integer(value.integer())
                                                              : sql::parse_number(digits_in(value));
    number = read.to_double();
    // An integer may be an id, which must not turn into its neighbour.
    if (read.is_null() ||
        (read.type == sql::Type::integer && static_cast<WideInteger>(number) != read.integer))
      return false;
  }
  RowWriter::write_real(number, out);
  return true;
}

bool write_wide(const ColumnType& type, const Value& value, Bytes& out) {
  const bool is_unsigned = type.kind == ColumnType::Kind::ubigint;
  const auto number =
      scaled_number(value, is_unsigned ? ColumnType::max_precision : type.precision, type.scale);
  if (!number || (is_unsigned && static_cast<std::uint64_t>(*number) != *number)) return false;
  RowCursor::Wide bytes{};
  store(bytes.data(), *number);
  std::ranges::reverse(bytes);
  RowWriter::write_text({bytes.data(), bytes.size()}, out);
  return true;
}

bool write_flag(const Value& value, Bytes& out) {
  const std::string word =
      absl::AsciiStrToLower(value.kind == ValueKind::json ? value.json() : digits_in(value));
  const bool is_true = word == "true" || word == "t" || word == "1";
  if (!is_true && word != "false" && word != "f" && word != "0") return false;
  RowWriter::write_boolean(is_true, out);
  return true;
}

/// For the years that nanoseconds do not reach, such as the 9999 that stands for "never".
std::optional<absl::Time> read_far_time(const std::string& text) {
  for (const char* format :
       {absl::RFC3339_full, "%E4Y-%m-%dT%H:%M:%E*S", "%E4Y-%m-%d %H:%M:%E*S", "%E4Y-%m-%d"}) {
    absl::Time time;
    if (absl::ParseTime(format, text, &time, nullptr) && time >= absl::UniversalEpoch() &&
        absl::ToCivilYear(time, absl::UTCTimeZone()) <= absl::CivilYear(9999))
      return time;
  }
  return std::nullopt;
}

TimeRules without_zone(TimeRules rules) {
  rules.zone.clear();
  return rules;
}

}  // namespace

RowWriter::RowWriter(const TimeRules& times) : zoned_(times), local_(without_zone(times)) {}

void RowWriter::write_time(const ColumnType& type, EventTime time, Bytes& out) {
  if (!time.finite()) return write_null(out);
  const Duration since{time.nanos};
  write_integer(type.has_nanos ? time.nanos : std::chrono::floor<std::chrono::microseconds>(since).count(),
                out);
}

[[gnu::always_inline]] inline bool RowWriter::write_usual(const ColumnType& type, const Value& value,
                                                          Bytes& out) const {
  using enum ColumnType::Kind;
  if (value.kind == ValueKind::number && (type.kind == real || (type.kind == bigint && !type.is_narrow))) {
    const std::optional<ShortNumber> number = ShortNumber::read(value.text);
    if (!number || (type.kind == bigint && number->scale != 1)) return false;
    const double size = static_cast<double>(number->digits) / static_cast<double>(number->scale);
    type.kind == real ? write_real(number->is_negative ? -size : size, out)
                      : write_integer(number->is_negative ? -number->digits : number->digits, out);
    return true;
  }
  if (value.kind == ValueKind::json && type.kind == boolean &&
      (value.text == "true" || value.text == "false")) {
    write_boolean(value.text == "true", out);
    return true;
  }
  if (value.kind != ValueKind::text || type.kind != timestamp) return false;
  const EventTime time = (type.zone.empty() ? local_ : zoned_).read_or_min(value.text);
  if (time != EventTime::min()) write_time(type, time, out);
  return time != EventTime::min();
}

void RowWriter::write_any(const ColumnType& column, const Value& value, Bytes& out, std::string& misfit) {
  if (write_usual(column, value, out)) return;
  column_ = &column;
  misfit_ = &misfit;
  write_part(column, value, out);
}

void RowWriter::write_part(const ColumnType& type, const Value& value, Bytes& out) {
  // What JSON cannot hold is null in a line too.
  const bool is_null =
      value.kind == ValueKind::real
          ? !std::isfinite(value.real())
          : value.kind != ValueKind::integer && (!is_span(value.kind) || value.kind == ValueKind::sortable);
  if (!is_null && write_typed(type, value, out)) return;
  write_null(out);
  if (is_null || !misfit_->empty()) return;
  *misfit_ =
      fmt::format("{:.60} does not fit the column `{}`, which takes {} there, so it is null; see `types`",
                  value.json(), column_->name, type.spelling());
}

bool RowWriter::write_typed(const ColumnType& type, const Value& value, Bytes& out) {
  using enum ColumnType::Kind;
  switch (type.kind) {
    case boolean:
      return write_flag(value, out);
    case bigint:
      return write_bigint(type, value, out);
    case real:
      return write_double(value, out);
    case ubigint:
    case decimal:
      return write_wide(type, value, out);
    case date:
    case timestamp:
      return write_calendar(type, value, out);
    case list:
      return write_list(type, value, out);
    case record:
      return write_record(type, value, out);
    default:
      break;
  }
  if (type.kind == json || !value.is_string()) {
    write_text(value.json(), out);
  } else if (value.kind == ValueKind::text) {
    write_text(value.text, out);
  } else {
    write_text(unquote(value.json()), out);
  }
  return true;
}

bool RowWriter::write_calendar(const ColumnType& type, const Value& value, Bytes& out) const {
  const std::string spelled = value.kind == ValueKind::text      ? std::string()
                              : value.kind == ValueKind::escaped ? unquote(value.json())
                                                                 : digits_in(value);
  const std::string_view text = value.kind == ValueKind::text ? value.text : spelled;
  std::optional<EventTime> near = (type.zone.empty() ? local_ : zoned_).read(text);
  if (!near) near = plain_.read(text);
  if (near && type.kind == ColumnType::Kind::timestamp) {
    write_time(type, *near, out);
    return true;
  }
  const std::optional<absl::Time> time =
      near ? absl::FromUnixNanos(near->nanos) : read_far_time(std::string(text));
  if (!time || type.has_nanos) return false;
  constexpr std::int64_t micros_per_day = 86'400'000'000;
  const std::int64_t unit = type.kind == ColumnType::Kind::date ? micros_per_day : 1;
  const std::int64_t micros = absl::ToUnixMicros(*time);
  if (micros % unit == 0) write_integer(micros / unit, out);
  return micros % unit == 0;
}

bool RowWriter::write_list(const ColumnType& type, const Value& value, Bytes& out) {
  if (value.kind != ValueKind::json || !value.text.starts_with('[')) return false;
  std::int64_t count = 0;
  for_each_element(value.text, [&](std::string_view /*element*/) { ++count; });
  write_integer(count, out);
  for_each_element(value.text, [&](std::string_view element) {
    write_part(type.children.front(), Value::of_json(element), out);
  });
  if (count > 0) append_long(0, out);
  return true;
}

bool RowWriter::write_record(const ColumnType& type, const Value& value, Bytes& out) {
  if (value.kind != ValueKind::json || !value.text.starts_with('{')) return false;
  MemberPicker members("`" + column_->name + '`');
  for (const ColumnType& member : type.children) members.want(member.name);
  members.read(value.text);
  out.append(not_null);
  for (std::size_t number = 0; number < type.children.size(); ++number)
    write_part(type.children[number], Value::of_json(members[number]), out);
  return true;
}

}  // namespace tidegate
