#include "connectors/iceberg/table_metadata.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_text.hpp"
#include "base/time_text.hpp"

namespace tidegate::iceberg {
namespace {

void read_fields(const Json& type, const std::string& prefix, std::vector<SchemaField>& into) {
  for (const Json& field : type["fields"].items()) {
    const std::string name = prefix + field["name"].string();
    const Json& inner = field["type"];
    const std::string kind = inner["type"].string();
    into.push_back({field["id"].integer().value_or(-1), name, kind.empty() ? inner.string() : kind});
    read_fields(inner, name + '.', into);
  }
}

std::vector<PartitionField> read_spec(const Json& fields) {
  std::vector<PartitionField> spec;
  std::ranges::transform(fields.items(), std::back_inserter(spec), [](const Json& field) {
    return PartitionField{field["source-id"].integer().value_or(-1), field["transform"].string(),
                          field["field-id"].integer().value_or(0), field["name"].string()};
  });
  return spec;
}

Snapshot read_snapshot(const Json& json, bool has_sequence) {
  const std::int64_t millis = json["timestamp-ms"].integer().value_or(0);
  return {
      json["snapshot-id"].integer().value_or(0),
      json["parent-snapshot-id"].integer(),
      has_sequence ? json["sequence-number"].integer().value_or(0) : millis,
      TimeReader({std::chrono::milliseconds{1}, {}, {}}).read(std::to_string(millis)).value_or(EventTime{}),
      json["manifest-list"].string(),
      properties_of(json["summary"])};
}

const SchemaField& field_named(const TableMetadata& table, const std::string& name) {
  const auto found = std::ranges::find(table.fields, name, &SchemaField::name);
  if (found != table.fields.end()) return *found;
  std::string names;
  for (const SchemaField& field : table.fields)
    names.append(names.empty() ? "" : ", ").append(json_string(field.name));
  throw ConfigError(fmt::format("the table has no column `{}`; it has {}", name, names));
}

/// An hour or a day if the table is partitioned by the hours or days of this column; otherwise zero.
Duration partition_by(const TableMetadata& table, const SchemaField& column) {
  const auto spec = table.specs.find(table.default_spec);
  Duration length{0};
  if (spec == table.specs.end()) return length;
  for (const PartitionField& field : spec->second) {
    if (field.source_id != column.id) continue;
    if (field.transform == "hour") return std::chrono::hours{1};
    if (field.transform == "day" || (field.transform == "identity" && column.type == "date"))
      length = std::chrono::days{1};
  }
  return length;
}

const SchemaField& partition_column(const TableMetadata& table) {
  const auto is_timed = [&](const SchemaField& field) { return partition_by(table, field) != Duration{0}; };
  if (std::ranges::count_if(table.fields, is_timed) != 1)
    throw ConfigError(
        "the table is not partitioned by the hour or the day of one column; name it as `column`");
  return *std::ranges::find_if(table.fields, is_timed);
}

}  // namespace

Properties properties_of(const Json& object) {
  Properties properties;
  for (const auto& [name, value] : object.members()) {
    if (value.is_string()) properties[name] = value.string();
  }
  return properties;
}

std::string_view property_in(const Properties& properties, std::string_view name) {
  const auto found = properties.find(name);
  return found == properties.end() ? std::string_view() : found->second;
}

std::string_view Snapshot::summary_of(std::string_view key) const {
  return property_in(summary, key);
}

TableMetadata TableMetadata::read(const Json& answer) {
  const Json& metadata = answer["metadata"];
  const auto version = metadata["format-version"].integer();
  if (!version) throw Failure("the catalog's answer holds no table metadata");
  constexpr std::int64_t newest_version = 3;
  if (*version < 1 || *version > newest_version) {
    throw ConfigError(
        fmt::format("the table has format-version {}, and only 1 to {} are known; use a newer tidegate",
                    *version, newest_version));
  }
  TableMetadata table;
  table.uuid = metadata["table-uuid"].string();
  table.properties = properties_of(metadata["properties"]);
  // The credentials and the token that come with a table expire, so they are not taken.
  for (const char* name : {"s3.endpoint", "s3.region", "client.region"}) {
    if (std::string value = answer["config"][name].string(); !value.empty())
      table.config.defaults[name] = std::move(value);
  }

  const Json* schema = &metadata["schema"];
  const auto schema_id = metadata["current-schema-id"].integer();
  for (const Json& candidate : metadata["schemas"].items()) {
    if (candidate["schema-id"].integer() == schema_id) schema = &candidate;
    table.last_schema_id = std::max(table.last_schema_id, candidate["schema-id"].integer().value_or(0));
  }
  read_fields(*schema, "", table.fields);
  table.version = *version;
  table.location = without_end_slash(metadata["location"].string());
  table.schema = {*schema, metadata["last-column-id"].integer().value_or(0)};
  table.schema_id = schema_id.value_or(0);
  table.last_sequence = metadata["last-sequence-number"].integer().value_or(0);
  table.default_spec = metadata["default-spec-id"].integer().value_or(0);
  table.specs[table.default_spec] = read_spec(metadata["partition-spec"]);
  for (const Json& spec : metadata["partition-specs"].items())
    table.specs[spec["spec-id"].integer().value_or(0)] = read_spec(spec["fields"]);

  for (const Json& json : metadata["snapshots"].items()) {
    const Snapshot snapshot = read_snapshot(json, *version > 1);
    table.snapshots[snapshot.id] = snapshot;
  }
  table.current_id = metadata["current-snapshot-id"].integer();
  if (table.current() == nullptr) table.current_id.reset();
  std::size_t ancestors = 0;
  for (const Snapshot* next = table.current(); next != nullptr; next = table.parent_of(*next)) {
    if (++ancestors > table.snapshots.size()) throw Failure("a snapshot of the table is its own ancestor");
  }
  return table;
}

const Snapshot* TableMetadata::find(std::optional<std::int64_t> id) const {
  const auto found = id ? snapshots.find(*id) : snapshots.end();
  return found == snapshots.end() ? nullptr : &found->second;
}

std::string_view TableMetadata::property(std::string_view name) const {
  return property_in(properties, name);
}

EventTime watermark_of(const TableMetadata& table, const TableAddress& address) {
  const auto found = table.properties.find(address.property);
  if (found == table.properties.end()) return EventTime::min();
  if (const auto time = TimeReader({}).read(found->second)) return *time;
  throw ConfigError(fmt::format("the property {} of {} is {}, which is not a time", address.property,
                                address.name, json_string(found->second)));
}

TrackedColumns find_columns(const TableMetadata& table, const std::string& time, const std::string& slice,
                            std::optional<Duration> unit) {
  const SchemaField& column = time.empty() ? partition_column(table) : field_named(table, time);
  TrackedColumns columns{column.id, column.name, unit, partition_by(table, column), std::nullopt};
  if (column.type == "timestamp" || column.type == "timestamptz") {
    columns.unit = std::chrono::microseconds{1};
  } else if (column.type == "timestamp_ns" || column.type == "timestamptz_ns") {
    columns.unit = Duration{1};
  } else if (column.type == "date") {
    columns.unit = std::chrono::days{1};
  } else if (column.type != "long") {
    throw ConfigError(
        fmt::format("the column `{}` is of type {}; it must be a timestamp, timestamptz, date or long",
                    column.name, json_string(column.type)));
  }
  columns.is_timestamp = column.type.starts_with("timestamp");
  if (slice.empty()) return columns;
  const SchemaField& sliced = field_named(table, slice);
  if (sliced.type != "string" && sliced.type != "int" && sliced.type != "long") {
    throw ConfigError(fmt::format("the slice column `{}` is of type {}; it must be a string, int or long",
                                  slice, json_string(sliced.type)));
  }
  columns.slice = sliced;
  return columns;
}

}  // namespace tidegate::iceberg
