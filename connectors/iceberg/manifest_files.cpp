#include "connectors/iceberg/manifest_files.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "connectors/iceberg/avro_file.hpp"
#include "connectors/iceberg/avro_writer.hpp"

namespace tidegate::iceberg {
namespace {

/// By status.
constexpr std::array<std::string_view, 3> entry_statuses{"existing", "added", "deleted"};
/// The order in which a manifest list counts them.
constexpr std::array<std::size_t, 3> counted_statuses{1, 0, 2};

Json required_field(std::int64_t id, const std::string& name, Json type) {
  return Json::object({{"name", name}, {"type", std::move(type)}, {"field-id", id}});
}

Json optional_field(std::int64_t id, const std::string& name, Json type) {
  return required_field(id, name, Json::array().push_back("null").push_back(std::move(type)))
      .add("default", nullptr);
}

Json record_of(const std::string& name, const std::vector<Json>& fields) {
  return Json::object({{"type", "record"}, {"name", name}, {"fields", Json::array(fields)}});
}

Json column_map_field(std::int64_t id, const char* name, std::int64_t key_id, const char* type) {
  const Json pair =
      record_of(fmt::format("k{}_v{}", key_id, key_id + 1),
                {required_field(key_id, "key", "int"), required_field(key_id + 1, "value", type)});
  return optional_field(id, name, Json::object({{"type", "array"}, {"logicalType", "map"}, {"items", pair}}));
}

Json entry_schema(const std::vector<Json>& partition) {
  const Json file = record_of(
      "r2", {required_field(134, "content", "int"), required_field(100, "file_path", "string"),
             required_field(101, "file_format", "string"),
             required_field(102, "partition", record_of("r102", partition)),
             required_field(103, "record_count", "long"), required_field(104, "file_size_in_bytes", "long"),
             column_map_field(109, "value_counts", 119, "long"),
             column_map_field(110, "null_value_counts", 121, "long"),
             column_map_field(125, "lower_bounds", 126, "bytes"),
             column_map_field(128, "upper_bounds", 129, "bytes")});
  return record_of("manifest_entry",
                   {required_field(0, "status", "int"), optional_field(1, "snapshot_id", "long"),
                    optional_field(3, "sequence_number", "long"),
                    optional_field(4, "file_sequence_number", "long"), required_field(2, "data_file", file)});
}

Json list_schema() {
  const Json summary = record_of(
      "r508",
      {required_field(509, "contains_null", "boolean"), optional_field(518, "contains_nan", "boolean"),
       optional_field(510, "lower_bound", "bytes"), optional_field(511, "upper_bound", "bytes")});
  return record_of(
      "manifest_file",
      {required_field(500, "manifest_path", "string"), required_field(501, "manifest_length", "long"),
       required_field(502, "partition_spec_id", "int"), required_field(517, "content", "int"),
       required_field(515, "sequence_number", "long"), required_field(516, "min_sequence_number", "long"),
       required_field(503, "added_snapshot_id", "long"), required_field(504, "added_files_count", "int"),
       required_field(505, "existing_files_count", "int"), required_field(506, "deleted_files_count", "int"),
       required_field(512, "added_rows_count", "long"), required_field(513, "existing_rows_count", "long"),
       required_field(514, "deleted_rows_count", "long"),
       optional_field(507, "partitions",
                      Json::object({{"type", "array"}, {"element-id", 508}, {"items", summary}}))});
}

/// Readers go by a field's id. Its name only has to be one that Avro allows.
std::string avro_name_of(const PartitionField& field) {
  const auto is_plain = [](char byte) {
    return byte == '_' || (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
  };
  return !field.name.empty() && std::ranges::all_of(field.name, is_plain) ? field.name
                                                                          : fmt::format("field{}", field.id);
}

std::optional<std::string> bytes_in(const AvroValue& value) {
  return value.bytes() ? std::optional<std::string>(*value.bytes()) : std::nullopt;
}

template <class Mapped, class Read>
void read_column_map(const AvroValue& pairs, std::map<std::int64_t, Mapped>& into, Read read) {
  for (const AvroValue& pair : pairs.parts()) {
    const auto key = pair["key"].integer();
    if (const auto value = read(pair["value"]); key && value) into[*key] = *value;
  }
}

ManifestFile::Summary summary_of_field(const std::vector<ManifestEntry>& entries, std::size_t field,
                                       const Transform& transform) {
  ManifestFile::Summary summary{.contains_nan = false};
  std::vector<PartitionValue> values;
  for (const ManifestEntry& entry : entries) {
    const bool is_null = entry.partition[field].index() == 0;
    summary.contains_null |= is_null;
    if (!is_null) values.push_back(entry.partition[field]);
  }
  if (values.empty()) return summary;
  summary.lower = transform.bound_of(std::ranges::min(values));
  summary.upper = transform.bound_of(std::ranges::max(values));
  return summary;
}

}  // namespace

std::vector<ManifestFile> read_manifest_list(std::string_view content, const std::string& name) {
  std::vector<ManifestFile> manifests;
  for_each_record(content, name, [&](const AvroValue& record) {
    const auto number = [&](const std::string& field) { return record[field].integer().value_or(0); };
    ManifestFile& manifest = manifests.emplace_back(
        ManifestFile{bytes_in(record["manifest_path"]).value_or(""), number("manifest_length"),
                     number("partition_spec_id"), number("content"), number("sequence_number"),
                     number("min_sequence_number"), number("added_snapshot_id")});
    for (const std::size_t status : counted_statuses) {
      const std::string word(entry_statuses[status]);
      // Older writers use the second name.
      manifest.files[status] = std::max(number(word + "_files_count"), number(word + "_data_files_count"));
      manifest.rows[status] = number(word + "_rows_count");
    }
    for (const AvroValue& field : record["partitions"].parts()) {
      manifest.partitions.push_back({field["contains_null"].flag().value_or(true),
                                     field["contains_nan"].flag(), bytes_in(field["lower_bound"]),
                                     bytes_in(field["upper_bound"])});
    }
  });
  return manifests;
}

std::vector<ManifestEntry> read_manifest(std::string_view content, const ManifestFile& manifest) {
  std::vector<ManifestEntry> entries;
  for_each_record(content, manifest.path, [&](const AvroValue& record) {
    const AvroValue& file = record["data_file"];
    ManifestEntry& entry = entries.emplace_back(
        ManifestEntry{static_cast<ManifestEntry::Status>(
                          std::clamp<std::int64_t>(record["status"].integer().value_or(0), 0, 2)),
                      record["snapshot_id"].integer().value_or(manifest.snapshot_id),
                      record["sequence_number"].integer().value_or(manifest.sequence),
                      record["file_sequence_number"].integer().value_or(manifest.sequence),
                      bytes_in(file["file_path"]).value_or(""),
                      bytes_in(file["file_format"]).value_or(""),
                      {},
                      file["record_count"].integer().value_or(0),
                      file["file_size_in_bytes"].integer().value_or(0)});
    for (const AvroValue& field : file["partition"].parts()) {
      PartitionValue& value = entry.partition.emplace_back();
      if (const auto number = field.integer()) value = *number;
      if (const auto text = bytes_in(field)) value = *text;
    }
    const auto integer_of = [](const AvroValue& value) { return value.integer(); };
    read_column_map(file["value_counts"], entry.value_counts, integer_of);
    read_column_map(file["null_value_counts"], entry.null_counts, integer_of);
    read_column_map(file["lower_bounds"], entry.lower_bounds, bytes_in);
    read_column_map(file["upper_bounds"], entry.upper_bounds, bytes_in);
  });
  return entries;
}

std::string write_manifest(const std::vector<ManifestEntry>& entries, const Schema& schema,
                           const std::vector<PartitionField>& spec, ManifestFile& manifest) {
  manifest.min_sequence = manifest.sequence;
  AvroWriter out;
  for (const ManifestEntry& entry : entries) {
    if (entry.partition.size() != spec.size()) throw Failure("a manifest does not fit its partition spec");
    const auto status = static_cast<std::size_t>(entry.status);
    ++manifest.files[status];
    manifest.rows[status] += entry.rows;
    if (entry.status != ManifestEntry::Status::deleted)
      manifest.min_sequence = std::min(manifest.min_sequence, entry.sequence.value_or(manifest.sequence));
    out.put(static_cast<std::int64_t>(status))
        .put(entry.snapshot_id)
        .put(entry.sequence)
        .put(entry.file_sequence);
    out.put(manifest.content).put(entry.path).put(entry.format);
    for (const PartitionValue& value : entry.partition) {
      out.branch(value.index() == 0 ? 0 : 1);
      if (const auto* number = std::get_if<std::int64_t>(&value)) out.put(*number);
      if (const auto* text = std::get_if<std::string>(&value)) out.put(*text);
    }
    out.put(entry.rows).put(entry.bytes).branch(1).put(entry.value_counts).branch(1).put(entry.null_counts);
    out.branch(1).put(entry.lower_bounds).branch(1).put(entry.upper_bounds);
  }
  const ColumnType columns = schema.columns();
  std::vector<Json> partition;
  Json spec_json = Json::array();
  for (const PartitionField& field : spec) {
    const Transform transform(field, columns);
    manifest.partitions.push_back(summary_of_field(entries, partition.size(), transform));
    partition.push_back(optional_field(field.id, avro_name_of(field), transform.avro_type()));
    spec_json.push_back(Json::object({{"name", field.name},
                                      {"transform", field.transform},
                                      {"source-id", field.source_id},
                                      {"field-id", field.id}}));
  }
  std::string content = out.file(entry_schema(partition),
                                 {{"schema", schema.json.dump()},
                                  {"schema-id", schema.json["schema-id"].dump()},
                                  {"partition-spec", spec_json.dump()},
                                  {"partition-spec-id", std::to_string(manifest.spec_id)},
                                  {"format-version", "2"},
                                  {"content", "data"}},
                                 entries.size());
  manifest.bytes = std::ssize(content);
  return content;
}

std::string write_manifest_list(const std::vector<ManifestFile>& manifests, const Snapshot& snapshot) {
  AvroWriter out;
  for (const ManifestFile& manifest : manifests) {
    out.put(manifest.path)
        .put(manifest.bytes)
        .put(manifest.spec_id)
        .put(manifest.content)
        .put(manifest.sequence)
        .put(manifest.min_sequence)
        .put(manifest.snapshot_id);
    for (const std::size_t status : counted_statuses) out.put(manifest.files[status]);
    for (const std::size_t status : counted_statuses) out.put(manifest.rows[status]);
    out.branch(manifest.partitions.empty() ? 0 : 1);
    if (manifest.partitions.empty()) continue;
    out.put_all(manifest.partitions, [&](const ManifestFile::Summary& field) {
      out.put(field.contains_null).put(field.contains_nan).put(field.lower).put(field.upper);
    });
  }
  return out.file(list_schema(),
                  {{"snapshot-id", std::to_string(snapshot.id)},
                   {"parent-snapshot-id", Json(snapshot.parent).dump()},
                   {"sequence-number", std::to_string(snapshot.sequence)},
                   {"format-version", "2"}},
                  manifests.size());
}

}  // namespace tidegate::iceberg
