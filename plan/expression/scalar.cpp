#include "plan/expression/scalar.hpp"

#include <absl/strings/match.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/calendar_text.hpp"
#include "base/json.hpp"
#include "base/json_text.hpp"
#include "base/text_cursor.hpp"
#include "base/trim.hpp"
#include "base/utf8.hpp"

namespace tidegate::sql {
namespace {

Scalar to_number(const Scalar& value) {
  if (value.is_number()) return value;
  return value.type == Type::text ? parse_number(value.text) : Scalar{};
}

Scalar to_integer(const Scalar& value) {
  const Scalar number = to_number(value);
  if (number.type != Type::real) return number;
  const bool is_whole = std::trunc(number.real) == number.real && std::abs(number.real) < 0x1p63;
  return is_whole ? Scalar::of_integer(static_cast<std::int64_t>(number.real)) : Scalar{};
}

Scalar to_boolean(const Scalar& value) {
  if (value.type != Type::text) return {};
  const auto is = [&](const char* word) {
    return absl::EqualsIgnoreCase({value.text.data(), value.text.size()}, word);
  };
  if (is("true") || is("t")) return Scalar::of_boolean(true);
  return is("false") || is("f") ? Scalar::of_boolean(false) : Scalar{};
}

absl::Time absolute_time(const Scalar& time) {
  const std::int64_t seconds = seconds_of(time);
  return absl::FromUnixSeconds(seconds) +
         absl::Nanoseconds(static_cast<std::int64_t>(time.integer - WideInteger{seconds} * nanos_per_second));
}

std::string rfc_3339(const Scalar& time) {
  if (time.integer > EventTime::min().nanos && time.integer < EventTime::max().nanos)
    return format_time({static_cast<std::int64_t>(time.integer)});
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%E*SZ", absolute_time(time), absl::UTCTimeZone());
}

bool starts_like_date(std::string_view text) {
  return text.size() >= 10 && text[4] == '-' && text[7] == '-' && is_digit(text[0]);
}

template <class Item>
int sign_of_difference(const Item& left, const Item& right) {
  return left < right ? -1 : right < left ? 1 : 0;
}

/// Both have the same type, or are numbers.
std::optional<int> compare_alike(const Scalar& left, const Scalar& right) {
  if (left.is_null() || right.is_null() || left.type == Type::list || left.type == Type::other)
    return std::nullopt;
  if (left.type == Type::text) return sign_of_difference(left.text.compare(right.text), 0);
  if (left.type == Type::real || right.type == Type::real)
    return sign_of_difference(left.to_double(), right.to_double());
  return sign_of_difference(left.integer, right.integer);
}

}  // namespace

std::string_view describe(Type type) {
  constexpr std::array<std::string_view, 10> words{"null",     "true or false", "a whole number", "a number",
                                                   "text",     "a time",        "a list",         "an object",
                                                   "a number", "a value"};
  return words[static_cast<std::size_t>(type)];
}

Scalar parse_number(std::string_view text) {
  constexpr std::size_t max_digits = 38;
  text = trimmed(text, " ");
  TextCursor in(text);
  const bool is_negative = in.take('-');
  if (!is_negative && in.take('+')) text.remove_prefix(1);
  std::string_view whole = in.take_digits();
  if (in.done() && !whole.empty()) {
    whole.remove_prefix(std::min(whole.find_first_not_of('0'), whole.size()));
    if (whole.size() > max_digits) return Scalar::of_real(Number::parse(text).value_or(Number{NAN}).nearest);
    WideInteger magnitude = 0;
    for (const char digit : whole) magnitude = magnitude * 10 + (digit - '0');
    return Scalar::of_integer(is_negative ? -magnitude : magnitude);
  }
  const std::string_view fraction = in.take('.') ? in.take_digits() : std::string_view();
  if (whole.empty() && fraction.empty()) return {};
  if (in.take('e') || in.take('E')) {
    if (!in.take('-')) in.take('+');
    if (in.take_digits().empty()) return {};
  }
  const std::optional<Number> number = in.done() ? Number::parse(text) : std::nullopt;
  return number ? Scalar::of_real(number->nearest) : Scalar{};
}

std::int64_t seconds_of(const Scalar& time) {
  // A division of 128 bits is a call.
  if (const auto nanos = static_cast<std::int64_t>(time.integer); nanos == time.integer && nanos >= 0)
    return nanos / nanos_per_second;
  return static_cast<std::int64_t>(time.integer / nanos_per_second) -
         (time.integer % nanos_per_second < 0 ? 1 : 0);
}

void store(const Scalar& value, Column& column, std::size_t row, Bytes& bytes) {
  const std::size_t begin = bytes.size();
  ensure(begin < Span::max_bytes, "a batch has outgrown its offsets");
  if (value.is_null()) {
    column.set(row, ValueKind::null);
  } else if (value.type == Type::boolean) {
    column.set(row, ValueKind::json, bytes.append(value.integer != 0 ? "true" : "false"));
  } else if (value.type == Type::time) {
    column.set(row, ValueKind::text, bytes.append(rfc_3339(value)));
  } else if (value.type == Type::text) {
    append_json_string(bytes, value.text);
    column.set(row, Value::of_json(bytes[bytes.since(begin)]).kind,
               Span::between(begin + 1, bytes.size() - 1));
  } else if (!value.text.empty()) {
    column.set(row, Value::of_json(value.text).kind, bytes.append(value.text));
  } else if (value.type == Type::real) {
    column.set(row, ValueKind::real, Value::of_real(value.real).bits);
  } else if (const auto narrow = static_cast<std::int64_t>(value.integer); narrow == value.integer) {
    column.set(row, ValueKind::integer, Value::of_integer(narrow).bits);
  } else {
    append_wide_integer(bytes, value.integer);
    column.set(row, ValueKind::number, bytes.since(begin));
  }
}

std::string show(const Scalar& value) {
  constexpr std::size_t longest = 60;
  ColumnBatch one(1, 1);
  store(value, one.columns.front(), 0, one.bytes);
  return shortened(one.value(0, 0).json(), longest);
}

Scalar Converter::read(const Value& value) {
  switch (value.kind) {
    case ValueKind::integer:
      return Scalar::of_integer(value.integer());
    case ValueKind::real:
      return Scalar::of_real(value.real());
    case ValueKind::text:
      return Scalar::of_text(value.text);
    case ValueKind::escaped:
      return Scalar::of_text(keep(unquote(value.json())));
    case ValueKind::number: {
      Scalar number = parse_number(value.text);
      if (number.is_null()) number.type = Type::other;
      number.text = value.text;
      return number;
    }
    case ValueKind::json:
      if (value.text == "true" || value.text == "false") return Scalar::of_boolean(value.text == "true");
      if (value.text.starts_with('[')) return {.text = value.text, .type = Type::list};
      if (value.text.starts_with('{')) return {.text = value.text, .type = Type::other};
      return read(Value::of_json(value.text));
    default:
      return {};
  }
}

Scalar Converter::convert(const Scalar& value, Type type) {
  if (value.type == type || type == Type::any) return value;
  switch (type) {
    case Type::number:
      return to_number(value);
    case Type::integer:
      return to_integer(value);
    case Type::boolean:
      return to_boolean(value);
    // CSV cannot tell the text `4111` from the number.
    case Type::text:
      return value.is_number() ? to_text(value) : Scalar{};
    case Type::time:
      return to_time(value);
    case Type::list:
      return to_list(value);
    default:
      return {};
  }
}

Scalar Converter::to_text(const Scalar& value) {
  if (value.type == Type::text || (value.is_number() && !value.text.empty()))
    return Scalar::of_text(value.text);
  if (value.type == Type::boolean) return Scalar::of_text(value.integer != 0 ? "true" : "false");
  if (value.type == Type::integer) return Scalar::of_text(keep(fmt::format("{}", value.integer)));
  if (value.type == Type::time) {
    return Scalar::of_text(
        keep(absl::FormatTime("%E4Y-%m-%d %H:%M:%E*S", absolute_time(value), absl::UTCTimeZone())));
  }
  if (value.type != Type::real) return {};
  std::string digits = fmt::format("{}", value.real);
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  return Scalar::of_text(keep(std::move(digits)));
}

Scalar Converter::to_time(const Scalar& value) {
  const Scalar text = convert(value, Type::text);
  if (text.is_null()) return {};
  if (const std::optional<EventTime> time = times_.read(text.text)) return Scalar::of_time(time->nanos);
  // A date such as 9999-12-31 stands for never, and is beyond what an event time holds.
  const std::optional<CivilTime> far = starts_like_date(text.text) ? read_iso_time(text.text) : std::nullopt;
  if (!far) return {};
  return Scalar::of_time(WideInteger{far->seconds - far->offset.value_or(0)} * nanos_per_second + far->nanos);
}

/// A CSV cell or a database's JSON column has its list as text.
Scalar Converter::to_list(const Scalar& value) {
  if (value.type != Type::text || !trimmed(value.text, " ").starts_with('[')) return {};
  const std::optional<Json> list = Json::parse(value.text);
  return list ? Scalar{.text = keep(list->dump()), .type = Type::list} : Scalar{};
}

std::optional<int> compare(const Scalar& left, const Scalar& right, Comparison how, Converter& converter) {
  const auto as = [&](Type type) {
    return compare_alike(converter.convert(left, type), converter.convert(right, type));
  };
  const auto either_is = [&](Type type) { return left.type == type || right.type == type; };
  if (left.is_number() && right.is_number()) return compare_alike(left, right);
  if (either_is(Type::time)) return as(Type::time);
  if (either_is(Type::boolean)) return as(Type::boolean);
  const auto may_be_time = [](const Scalar& value) {
    return value.is_number() || starts_like_date(value.text);
  };
  if (may_be_time(left) && may_be_time(right)) {
    if (const std::optional<int> order = as(Type::time)) return order;
  }
  const bool are_texts = left.type == Type::text && right.type == Type::text;
  if (!are_texts || how == Comparison::order) {
    if (const std::optional<int> order = as(Type::number)) return order;
  }
  return are_texts || how == Comparison::equality ? as(Type::text) : std::nullopt;
}

}  // namespace tidegate::sql
