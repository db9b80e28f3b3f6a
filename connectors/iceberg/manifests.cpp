#include "connectors/iceberg/manifests.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/json_text.hpp"
#include "base/time_text.hpp"
#include "base/utf8.hpp"
#include "connectors/iceberg/avro_file.hpp"
#include "connectors/iceberg/parquet_footer.hpp"

namespace tidegate::iceberg {
namespace {

constexpr std::int64_t status_added = 1;
constexpr std::int64_t status_deleted = 2;
constexpr std::int64_t content_data = 0;

using Spec = std::vector<PartitionField>;

/// Reads a little-endian bound of 4 or 8 bytes. A `long` column has 4-byte bounds in the files that were
/// written while it was an `int`.
std::optional<std::int64_t> integer_in(std::optional<std::string_view> bound) {
  if (!bound || (bound->size() != 4 && bound->size() != 8)) return std::nullopt;
  std::uint64_t bits = 0;
  for (auto byte = bound->rbegin(); byte != bound->rend(); ++byte)
    bits = bits << 8U | static_cast<unsigned char>(*byte);
  return bound->size() == 4 ? static_cast<std::int32_t>(bits) : static_cast<std::int64_t>(bits);
}

EventTime time_of(std::optional<std::int64_t> value, std::optional<Duration> unit) {
  if (!value) return EventTime::min();
  if (!unit) return TimeReader({}).read(std::to_string(*value)).value_or(EventTime::min());
  std::int64_t nanos = 0;
  if (!__builtin_mul_overflow(*value, unit->count(), &nanos)) return {nanos};
  // Clamp a time that is out of range, such as the year 9999, which often stands for "never".
  constexpr std::int64_t furthest = 9'000'000'000'000'000'000;
  return {*value < 0 ? -furthest : furthest};
}

/// Takes a file's least time from the start of its partition, for writers that keep no column bounds.
void bound_by_partition(const AvroValue& partition, const Spec& spec, const TrackedColumns& columns,
                        DataFileStats& file) {
  for (std::size_t index = 0; index < spec.size(); ++index) {
    if (spec[index].source_id != columns.time) continue;
    const std::string& transform = spec[index].transform;
    const auto value = partition.at(index).integer();
    if (transform == "hour") file.min_time = std::max(file.min_time, time_of(value, std::chrono::hours{1}));
    if (transform == "day") file.min_time = std::max(file.min_time, time_of(value, std::chrono::days{1}));
    if (transform == "identity") file.min_time = std::max(file.min_time, time_of(value, columns.unit));
  }
}

/// The key text of a bound from a manifest or from Parquet's statistics, which encode these types alike.
std::string slice_in(std::string_view bound, const SchemaField& column) {
  if (column.type == "string") return key_text(json_string(bound));
  return std::to_string(integer_in(bound).value_or(0));
}

/// Whether these could both be bounds of a single long string. Writers truncate bounds, and increment the
/// last character of the upper one.
bool may_be_truncated(std::string_view lower, std::string_view upper) {
  while (!upper.empty() && continues_character(upper.back())) upper.remove_suffix(1);
  return lower.starts_with(upper.substr(0, upper.size() - 1));
}

struct DataFile {
  DataFileStats stats;
  std::string footer_in;  ///< The file's location, if only its footer can tell its slice.
  std::size_t size = 0;
};

void find_slice(const AvroValue& file, const Spec& spec, const SchemaField& column, DataFile& found) {
  for (std::size_t index = 0; index < spec.size(); ++index) {
    if (spec[index].source_id != column.id || spec[index].transform != "identity") continue;
    const AvroValue& value = file["partition"].at(index);
    if (const auto number = value.integer()) found.stats.slice = std::to_string(*number);
    if (const auto text = value.bytes()) found.stats.slice = key_text(json_string(*text));
    return;
  }
  const auto lower = file["lower_bounds"].of_column(column.id).bytes();
  const auto upper = file["upper_bounds"].of_column(column.id).bytes();
  if (lower && lower == upper) {
    found.stats.slice = slice_in(*lower, column);
  } else if ((!lower || !upper || (column.type == "string" && may_be_truncated(*lower, *upper))) &&
             absl::AsciiStrToLower(std::string(file["file_format"].bytes().value_or(""))) == "parquet") {
    found.footer_in = file["file_path"].bytes().value_or("");
    found.size =
        static_cast<std::size_t>(std::max<std::int64_t>(file["file_size_in_bytes"].integer().value_or(0), 1));
  }
}

std::optional<std::string> slice_in_footer(FileIO& storage, const TableMetadata& table, const DataFile& file,
                                           const SchemaField& column) {
  constexpr std::size_t usual_footer = std::size_t{64} << 10U;
  std::string tail = storage.read(file.footer_in, table.config, std::min(usual_footer, file.size));
  if (const std::size_t size = parquet_footer_size(tail); size > tail.size() && size <= file.size)
    tail = storage.read(file.footer_in, table.config, size);
  const std::optional<std::string> value = constant_column_value(tail, column.id);
  return value ? std::optional(slice_in(*value, column)) : std::nullopt;
}

std::optional<DataFile> read_file(const AvroValue& file, const Spec& spec, const TrackedColumns& columns) {
  const std::int64_t rows = file["record_count"].integer().value_or(-1);
  if (rows == 0 || file["null_value_counts"].of_column(columns.time).integer() == rows) return std::nullopt;
  const auto bound = [&](const char* name) {
    const auto bytes = file[name].of_column(columns.time).bytes();
    // Promoting a `date` column to a timestamp leaves the bounds of older files as they are, so only their
    // length tells their type.
    const bool is_date = columns.is_timestamp && bytes && bytes->size() == 4;
    return time_of(integer_in(bytes), is_date ? std::optional<Duration>(std::chrono::days{1}) : columns.unit);
  };
  DataFile found{{bound("lower_bounds"), bound("upper_bounds"),
                  static_cast<std::uint64_t>(std::max<std::int64_t>(rows, 0)), std::nullopt}};
  if (!found.stats.min_time.finite()) bound_by_partition(file["partition"], spec, columns, found.stats);
  if (columns.slice) find_slice(file, spec, *columns.slice, found);
  return found;
}

void for_each_file(FileIO& storage, const TableMetadata& table, const Snapshot& snapshot,
                   const TrackedColumns& columns, bool only_added,
                   const std::function<void(const DataFileStats&)>& visit) {
  if (snapshot.manifest_list.empty())
    throw Failure(fmt::format("snapshot {} has no manifest list", snapshot.id));
  std::vector<std::pair<std::string, Spec>> manifests;
  for_each_record(storage.read(snapshot.manifest_list, table.config), snapshot.manifest_list,
                  [&](const AvroValue& entry) {
                    if (entry["content"].integer().value_or(content_data) != content_data) return;
                    // Older writers use the second name.
                    const bool adds_files =
                        entry["added_snapshot_id"].integer().value_or(snapshot.id) == snapshot.id &&
                        entry["added_files_count"].integer() != 0 &&
                        entry["added_data_files_count"].integer() != 0;
                    if (only_added && !adds_files) return;
                    const auto spec = table.specs.find(entry["partition_spec_id"].integer().value_or(0));
                    manifests.emplace_back(entry["manifest_path"].bytes().value_or(""),
                                           spec == table.specs.end() ? Spec() : spec->second);
                  });
  for (const auto& manifest : manifests) {
    // Footers are fetched afterwards, since a manifest that turns out to be damaged counts for nothing.
    std::vector<DataFile> files;
    for_each_record(storage.read(manifest.first, table.config), manifest.first, [&](const AvroValue& entry) {
      // A manifest that merges earlier ones lists their files too.
      const bool is_added = entry["status"].integer() == status_added &&
                            entry["snapshot_id"].integer().value_or(snapshot.id) == snapshot.id;
      if (only_added ? !is_added : entry["status"].integer() == status_deleted) return;
      if (auto file = read_file(entry["data_file"], manifest.second, columns))
        files.push_back(std::move(*file));
    });
    for (DataFile& file : files) {
      if (!file.footer_in.empty()) file.stats.slice = slice_in_footer(storage, table, file, *columns.slice);
      visit(file.stats);
    }
  }
}

}  // namespace

void for_each_added_file(FileIO& storage, const TableMetadata& table, const Snapshot& snapshot,
                         const TrackedColumns& columns,
                         const std::function<void(const DataFileStats&)>& visit) {
  for_each_file(storage, table, snapshot, columns, true, visit);
}

void for_each_live_file(FileIO& storage, const TableMetadata& table, const Snapshot& snapshot,
                        const TrackedColumns& columns,
                        const std::function<void(const DataFileStats&)>& visit) {
  for_each_file(storage, table, snapshot, columns, false, visit);
}

}  // namespace tidegate::iceberg
