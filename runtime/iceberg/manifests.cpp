#include "runtime/iceberg/manifests.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "messages/json_text.hpp"
#include "messages/time_text.hpp"
#include "runtime/iceberg/avro_file.hpp"

namespace tidegate::iceberg {
namespace {

constexpr std::int64_t status_added = 1;
constexpr std::int64_t content_data = 0;

using Spec = std::vector<PartitionField>;

/// A bound of 4 or 8 bytes, little-endian. A `long` column has the short ones from when it was an `int`.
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
  // Such as the year 9999, which often stands for "never".
  constexpr std::int64_t furthest = 9'000'000'000'000'000'000;
  return {*value < 0 ? -furthest : furthest};
}

/// For a writer that keeps no column bounds: a file's rows lie within its partition.
void bound_by_partition(AvroValue partition, const Spec& spec, const Columns& columns, AddedFile& file) {
  for (std::size_t index = 0; index < spec.size(); ++index) {
    if (spec[index].source_id != columns.time) continue;
    const std::string& transform = spec[index].transform;
    const auto value = partition.at(index).integer();
    if (transform == "hour") file.least = std::max(file.least, time_of(value, std::chrono::hours{1}));
    if (transform == "day") file.least = std::max(file.least, time_of(value, std::chrono::days{1}));
    if (transform == "identity") file.least = std::max(file.least, time_of(value, columns.unit));
  }
}

std::optional<std::string> slice_of_file(AvroValue file, const Spec& spec, const Field& column) {
  for (std::size_t index = 0; index < spec.size(); ++index) {
    if (spec[index].source_id != column.id || spec[index].transform != "identity") continue;
    const AvroValue value = file["partition"].at(index);
    if (const auto number = value.integer()) return std::to_string(*number);
    if (const auto text = value.bytes()) return key_text(json_string(*text));
  }
  const auto lower = file["lower_bounds"].of_column(column.id).bytes();
  if (!lower || lower != file["upper_bounds"].of_column(column.id).bytes()) return std::nullopt;
  if (column.type == "string") return key_text(json_string(*lower));
  return std::to_string(integer_in(lower).value_or(0));
}

std::optional<AddedFile> read_file(AvroValue file, const Spec& spec, const Columns& columns) {
  const std::int64_t rows = file["record_count"].integer().value_or(-1);
  if (rows == 0 || file["null_value_counts"].of_column(columns.time).integer() == rows) return std::nullopt;
  const auto bound = [&](const char* name) {
    return time_of(integer_in(file[name].of_column(columns.time).bytes()), columns.unit);
  };
  AddedFile added{bound("lower_bounds"), bound("upper_bounds"),
                  static_cast<std::uint64_t>(std::max<std::int64_t>(rows, 0)), std::nullopt};
  if (!added.least.finite()) bound_by_partition(file["partition"], spec, columns, added);
  if (columns.slice) added.slice = slice_of_file(file, spec, *columns.slice);
  return added;
}

}  // namespace

void for_each_added_file(Storage& storage, const Table& table, const Snapshot& snapshot,
                         const Columns& columns, const std::function<void(const AddedFile&)>& visit) {
  if (snapshot.manifest_list.empty())
    throw Failure(fmt::format("snapshot {} has no manifest list", snapshot.id));
  std::vector<std::pair<std::string, Spec>> manifests;
  for_each_record(
      storage.read(snapshot.manifest_list, table.config), snapshot.manifest_list, [&](AvroValue entry) {
        if (entry["content"].integer().value_or(content_data) != content_data) return;
        if (entry["added_snapshot_id"].integer().value_or(snapshot.id) != snapshot.id) return;
        // Older writers use the second name.
        if (entry["added_files_count"].integer() == 0 || entry["added_data_files_count"].integer() == 0)
          return;
        const auto spec = table.specs.find(entry["partition_spec_id"].integer().value_or(0));
        manifests.emplace_back(entry["manifest_path"].bytes().value_or(""),
                               spec == table.specs.end() ? Spec() : spec->second);
      });
  for (const auto& manifest : manifests) {
    for_each_record(storage.read(manifest.first, table.config), manifest.first, [&](AvroValue entry) {
      // A manifest that merges earlier ones lists their files too.
      if (entry["status"].integer() != status_added) return;
      if (entry["snapshot_id"].integer().value_or(snapshot.id) != snapshot.id) return;
      if (const auto file = read_file(entry["data_file"], manifest.second, columns)) visit(*file);
    });
  }
}

}  // namespace tidegate::iceberg
