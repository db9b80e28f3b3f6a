#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "connectors/iceberg/file_io.hpp"
#include "connectors/iceberg/table_metadata.hpp"

namespace tidegate::iceberg {

/// What a table's metadata says of the rows in one data file.
struct DataFileStats {
  EventTime min_time;  ///< Like `max_time`, minus infinity if the manifest does not give it.
  EventTime max_time;
  std::uint64_t rows = 0;
  std::optional<std::string> slice;  ///< Key text, if all its rows are known to be of one slice.
};

/// Visits the data files that a snapshot added, except those in which the time column is always null.
/// It reads the manifest list and only the manifests that the snapshot wrote, and a file's footer where the
/// manifest does not tell its slice. Throws a Failure.
void for_each_added_file(FileIO& storage, const TableMetadata& table, const Snapshot& snapshot,
                         const TrackedColumns& columns,
                         const std::function<void(const DataFileStats&)>& visit);
/// The same for all data files that the table has at the snapshot.
void for_each_live_file(FileIO& storage, const TableMetadata& table, const Snapshot& snapshot,
                        const TrackedColumns& columns,
                        const std::function<void(const DataFileStats&)>& visit);

}  // namespace tidegate::iceberg
