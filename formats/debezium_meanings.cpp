#include "formats/debezium_meanings.hpp"

#include <absl/time/civil_time.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/json_text.hpp"
#include "base/parse_exactly.hpp"
#include "formats/debezium_json.hpp"
#include "formats/debezium_types.hpp"
#include "storage/history/unchanged.hpp"

namespace tidegate::debezium {
namespace {

/// Where the meanings end in the envelope, or 0.
std::size_t meanings_end(std::string_view envelope) {
  if (!envelope.starts_with(meanings_start)) return 0;
  return meanings_start.size() + value_length(envelope.substr(meanings_start.size()));
}

bool is_inside_column(std::string_view path, std::string_view column) {
  return path.size() > column.size() && path.starts_with(column) && path[column.size()] == '.';
}

/// A count of `per_second` parts of a second since 1970 as ISO 8601, with 0, 3, 6 or 9 decimals and no zone.
std::string civil_text(std::int64_t count, std::int64_t per_second) {
  const std::int64_t rest = count % per_second;
  std::string text = absl::FormatCivilTime(absl::CivilSecond() + (count / per_second - (rest < 0 ? 1 : 0)));
  if (rest == 0) return text;
  text += fmt::format(".{:09}", (rest < 0 ? rest + per_second : rest) * (1'000'000'000 / per_second));
  while (text.ends_with("000")) text.resize(text.size() - 3);
  return text;
}

}  // namespace

std::string_view meanings_in(std::string_view envelope) {
  const std::size_t end = meanings_end(envelope);
  return end == 0 ? std::string_view() : envelope.substr(0, end).substr(meanings_start.size());
}

std::string without_meanings(std::string_view envelope) {
  const std::size_t end = meanings_end(envelope);
  if (end == 0 || !envelope.substr(end).starts_with(',')) return std::string(envelope);
  return std::string("{").append(envelope.substr(end + 1));
}

std::string only_meanings(std::string_view envelope) {
  const std::size_t end = meanings_end(envelope);
  return end == 0 ? std::string() : std::string(envelope.substr(0, end)).append("}");
}

void MeaningWriter::use_schema(std::string_view schema) {
  if (schema == schema_) return;
  static constexpr std::array<std::pair<std::string_view, Type>, 15> known{{
      {"io.debezium.time.Date", {Kind::date}},
      {"io.debezium.time.IsoDate", {Kind::date}},
      {"org.apache.kafka.connect.data.Date", {Kind::date}},
      {"io.debezium.time.Timestamp", {Kind::local_time, 1'000}},
      {"io.debezium.time.MicroTimestamp", {Kind::local_time, 1'000'000}},
      {"io.debezium.time.NanoTimestamp", {Kind::local_time, 1'000'000'000}},
      {"io.debezium.time.IsoTimestamp", {Kind::local_time}},
      {"org.apache.kafka.connect.data.Timestamp", {Kind::local_time, 1'000}},
      {"io.debezium.time.Time", {Kind::time_of_day, 1'000}},
      {"io.debezium.time.MicroTime", {Kind::time_of_day, 1'000'000}},
      {"io.debezium.time.NanoTime", {Kind::time_of_day, 1'000'000'000}},
      {"io.debezium.time.IsoTime", {Kind::time_of_day}},
      {"org.apache.kafka.connect.data.Time", {Kind::time_of_day, 1'000}},
      {"io.debezium.time.ZonedTimestamp", {Kind::zoned_time}},
      {"io.debezium.data.Json", {Kind::json}},
  }};
  schema_ = schema;
  types_.clear();
  column_types_ = source_.is_landed && !schema.empty() ? column_types_of(schema) : "";
  for_each_column(schema, [&](std::string_view column, std::string_view description) {
    const auto* type = std::ranges::find(known, scalar_text(member(description, "name")),
                                         &decltype(known)::value_type::first);
    if (type == known.end()) return;
    const auto is_it = [&](const NamedField& field) {
      return type->second.kind == Kind::json ? is_inside_column(field.name, column) : field.name == column;
    };
    const bool is_landed = source_.is_landed && type->second.kind != Kind::json;
    if (is_landed || std::ranges::any_of(source_.fields, is_it)) types_.emplace(column, type->second);
  });
}

std::string_view MeaningWriter::envelope_of(std::string_view row, std::string_view envelope) {
  if (types_.empty() && column_types_.empty()) return {};
  out_.clear();
  out_.append(meanings_start);
  if (!column_types_.empty()) append_member(types_member, column_types_);
  // A row can name a column twice. The later one counts, here as there.
  for_each_member(row, [&](std::string_view column, std::string_view json) {
    const auto type = types_.find(column);
    if (type == types_.end()) return;
    if (type->second.kind == Kind::json) return append_json_column(column, json);
    const std::string text = text_of(column, type->second, json);
    append_member(column, text.empty() ? "null" : json_string(text));
  });
  if (out_.size() == meanings_start.size()) return {};
  out_.append("},");
  out_.append(envelope.substr(1));
  return out_.view();
}

void MeaningWriter::append_member(std::string_view name, std::string_view json) {
  out_.append(out_.size() == meanings_start.size() ? '{' : ',');
  out_.append('"');
  out_.append(name);
  out_.append("\":");
  out_.append(json);
}

void MeaningWriter::append_json_column(std::string_view column, std::string_view json) {
  if (!json.starts_with('"')) return;
  if (is_placeholder(json)) {
    // An update that left the column as it was left all that is in it so too.
    for (const NamedField& field : source_.fields) {
      if (is_inside_column(field.name, column)) append_member(scalar_text(json_string(field.name)), json);
    }
    return;
  }
  const Bytes object = embedded_json(json);
  if (validator_.read(object.view()) == nullptr) append_member(column, object.view());
}

std::string MeaningWriter::text_of(std::string_view column, Type type, std::string_view json) const {
  if (json.starts_with('"')) {
    std::string text = unquote(json);
    if (type.kind == Kind::zoned_time) return instant_of(column, text);
    // The ISO forms end in `Z` although their columns have no zone.
    if (type.per_second != 1 || !text.ends_with('Z')) return {};
    text.pop_back();
    return type.kind == Kind::local_time ? instant_of(column, text) : text;
  }
  const auto count = parse_exactly<std::int64_t>(json);
  if (!count || type.kind == Kind::zoned_time) return {};
  if (type.kind == Kind::date) return absl::FormatCivilTime(absl::CivilDay() + *count);
  const std::string text = civil_text(*count, type.per_second);
  if (type.kind == Kind::local_time) return instant_of(column, text);
  // MySQL's TIME is also used for spans, which may be negative or longer than a day.
  constexpr std::string_view first_day = "1970-01-01T";
  return text.starts_with(first_day) ? text.substr(first_day.size()) : std::string();
}

std::string MeaningWriter::instant_of(std::string_view column, const std::string& text) const {
  // In a repeated hour, the order of the records decides what a record's own time is, so that is left as it
  // is.
  const bool is_ordered = column == source_.time || column == source_.arrival;
  const std::optional<EventTime> time =
      times_.read(text, is_ordered ? TimeReader::Repeated::neither : TimeReader::Repeated::earlier);
  return time ? format_time(*time) : text;
}

}  // namespace tidegate::debezium
