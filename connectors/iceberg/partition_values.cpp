#include "connectors/iceberg/partition_values.hpp"

#include <absl/strings/numbers.h>
#include <absl/time/civil_time.h>
#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <bit>

#include "base/fast_text.hpp"
#include "base/json_text.hpp"
#include "base/murmur3.hpp"
#include "base/utf8.hpp"

namespace tidegate::iceberg {
namespace {

std::int64_t floor_quotient(std::int64_t number, std::int64_t divisor) {
  return number / divisor - (number % divisor < 0 ? 1 : 0);
}

}  // namespace

std::string little_endian(std::int64_t number, std::size_t bytes) {
  std::string text(sizeof number, '\0');
  store(text.data(), number);
  return text.substr(0, bytes);
}

std::string_view first_characters(std::string_view text, std::size_t count) {
  std::size_t end = 0;
  for (; end < text.size(); ++end) {
    if (!continues_character(text[end]) && count-- == 0) break;
  }
  return text.substr(0, end);
}

Transform::Transform(const PartitionField& field, const ColumnType& columns) {
  using Type = ColumnType::Kind;
  constexpr std::array<std::string_view, 8> names{"identity", "void", "year",   "month",
                                                  "day",      "hour", "bucket", "truncate"};
  const std::string& text = field.transform;
  const std::size_t bracket = std::min(text.find('['), text.size());
  const auto* name = std::ranges::find(names, text.substr(0, bracket));
  kind_ = static_cast<Kind>(name - names.begin());
  if (const ColumnType* column = find_field(columns, field.source_id)) column_ = *column;
  const bool is_time = column_.kind == Type::timestamp || column_.kind == Type::date;
  const bool has_width = text.ends_with(']') &&
                         absl::SimpleAtoi(text.substr(bracket + 1, text.size() - bracket - 2), &width_) &&
                         width_ > 0;
  const bool fits = kind_ >= Kind::year && kind_ <= Kind::hour
                        ? is_time
                        : is_time || column_.kind == Type::bigint || column_.kind == Type::varchar;
  if (name == names.end() || (kind_ != Kind::none && !fits) || (kind_ >= Kind::bucket && !has_width)) {
    throw ConfigError(
        fmt::format("tidegate cannot write the partition field {}, which is {} of a column that is no "
                    "integer, string, date or timestamp",
                    json_string(field.name), json_string(text)));
  }
  result_ = {.kind = kind_ == Kind::day ? Type::date : Type::bigint, .is_narrow = true};
  if (kind_ == Kind::identity || kind_ == Kind::truncate || (kind_ == Kind::none && fits)) result_ = column_;
}

std::int64_t Transform::of_time(std::int64_t value) const {
  constexpr std::int64_t micros_per_hour = 3'600'000'000;
  const std::int64_t hours =
      column_.kind == ColumnType::Kind::date ? value * 24 : floor_quotient(value, micros_per_hour);
  if (kind_ == Kind::hour) return hours;
  const std::int64_t days = floor_quotient(hours, 24);
  if (kind_ == Kind::day) return days;
  const std::int64_t months = absl::CivilMonth(absl::CivilDay(1970, 1, 1) + days) - absl::CivilMonth(1970, 1);
  return kind_ == Kind::month ? months : floor_quotient(months, 12);
}

PartitionValue Transform::apply(const PartitionValue& value) const {
  const auto* number = std::get_if<std::int64_t>(&value);
  const auto* text = std::get_if<std::string>(&value);
  if (kind_ == Kind::none || (number == nullptr && text == nullptr)) return {};
  if (kind_ == Kind::identity) return value;
  if (kind_ == Kind::bucket)
    return std::int64_t{murmur3(text != nullptr ? *text : little_endian(*number, 8)) & 0x7fffffffU} % width_;
  if (number == nullptr) return std::string(first_characters(*text, static_cast<std::size_t>(width_)));
  if (kind_ != Kind::truncate) return of_time(*number);
  // The least numbers wrap around, as they do for other writers.
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(floor_quotient(*number, width_)) *
                                   static_cast<std::uint64_t>(width_));
}

Json Transform::avro_type() const {
  using Type = ColumnType::Kind;
  if (result_.kind == Type::date) return Json::object({{"type", "int"}, {"logicalType", "date"}});
  if (result_.kind == Type::timestamp)
    return Json::object(
        {{"type", "long"}, {"logicalType", "timestamp-micros"}, {"adjust-to-utc", !result_.zone.empty()}});
  return result_.kind == Type::varchar ? "string" : result_.is_narrow ? "int" : "long";
}

std::string Transform::bound_of(const PartitionValue& result) const {
  const auto* number = std::get_if<std::int64_t>(&result);
  if (number == nullptr) return std::get<std::string>(result);
  return little_endian(*number, result_.is_narrow || result_.kind == ColumnType::Kind::date ? 4 : 8);
}

}  // namespace tidegate::iceberg
