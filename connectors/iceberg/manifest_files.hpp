#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/iceberg/partition_values.hpp"

namespace tidegate::iceberg {

/// A data file's entry in a manifest of format version 2. What is absent is inherited from the manifest.
struct ManifestEntry {
  enum class Status : std::uint8_t { existing, added, deleted };

  Status status = Status::added;
  std::optional<std::int64_t> snapshot_id, sequence, file_sequence;
  std::string path;
  std::string format = "PARQUET";
  Partition partition;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
  // By field id.
  std::map<std::int64_t, std::int64_t> value_counts, null_counts;
  std::map<std::int64_t, std::string> lower_bounds, upper_bounds;
};

/// A manifest's entry in a snapshot's manifest list.
struct ManifestFile {
  /// Of one field of the partition spec.
  struct Summary {
    bool contains_null = false;
    std::optional<bool> contains_nan;
    std::optional<std::string> lower, upper;
  };

  std::string path;
  std::int64_t bytes = 0;
  std::int64_t spec_id = 0;
  std::int64_t content = 0;  ///< Zero for data files.
  std::int64_t sequence = 0;
  std::int64_t min_sequence = 0;
  std::int64_t snapshot_id = 0;
  // By the status of the entries.
  std::array<std::int64_t, 3> files{}, rows{};
  std::vector<Summary> partitions;
};

/// These throw a Failure for a file that cannot be read. Entries come with what they inherit.
std::vector<ManifestFile> read_manifest_list(std::string_view content, const std::string& name);
std::vector<ManifestEntry> read_manifest(std::string_view content, const ManifestFile& manifest);

/// Returns the content of a manifest, and fills in what its entries and its size tell of it. The caller has
/// set the spec and the sequence number. Throws a ConfigError for a spec that tidegate cannot write.
std::string write_manifest(const std::vector<ManifestEntry>& entries, const Schema& schema,
                           const std::vector<PartitionField>& spec, ManifestFile& manifest);
std::string write_manifest_list(const std::vector<ManifestFile>& manifests, const Snapshot& snapshot);

}  // namespace tidegate::iceberg
