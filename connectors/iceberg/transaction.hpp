#pragma once

#include <set>
#include <string>
#include <vector>

#include "connectors/iceberg/catalog.hpp"
#include "connectors/iceberg/file_io.hpp"
#include "connectors/iceberg/manifest_files.hpp"

namespace tidegate::iceberg {

/// One change of a table of format version 2: data files that come and go, new columns and properties, all in
/// one commit. It can be tried again on a later version of the table.
struct Transaction {
  /// Writes the manifests and commits, unless another snapshot has come since `table`. Its result is that of
  /// `Catalog::commit`. Throws a RetriableError if it cannot apply to this version.
  std::string try_commit(Catalog& catalog, FileIO& storage, const TableMetadata& table) const;
  /// Whether an attempt whose answer was lost has succeeded.
  bool is_in(const TableMetadata& table) const;
  /// Whether it needs a snapshot.
  bool changes_files() const { return !added.empty() || !removed.empty() || removes_all; }

  std::int64_t snapshot_id = 0;
  std::int64_t schema_id = 0;  ///< With `spec_id`, what the files were written for.
  std::int64_t spec_id = 0;
  std::optional<Schema> new_schema;
  std::vector<ManifestEntry> added;
  std::set<std::string> removed;
  bool removes_all = false;
  Properties summary;
  Properties properties;  ///< An empty value removes one.
};

/// The data files of the current snapshot. Throws a ConfigError if it has delete files, whose rows a file
/// that is written again would bring back.
std::vector<ManifestEntry> live_data_files(FileIO& storage, const TableMetadata& table);

}  // namespace tidegate::iceberg
