#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "connectors/iceberg/file_io.hpp"
#include "connectors/iceberg/table_metadata.hpp"

namespace tidegate::iceberg {

struct DataFileStats {
  EventTime min_time;  ///< Minus infinity if the manifest does not say, as for the next.
  EventTime max_time;
  std::uint64_t rows = 0;
  std::optional<std::string> slice;  ///< Key text, if all its rows are known to be of one.
};

/// Visits the data files that a snapshot added, but for those in which the time column is always null.
/// It reads the manifest list and only the manifests that the snapshot wrote, and a file's footer where those
/// leave its slice open. Throws a Failure.
void for_each_added_file(FileIO& storage, const TableMetadata& table, const Snapshot& snapshot,
                         const TrackedColumns& columns,
                         const std::function<void(const DataFileStats&)>& visit);
/// The same for all data files that the table has at the snapshot.
void for_each_live_file(FileIO& storage, const TableMetadata& table, const Snapshot& snapshot,
                        const TrackedColumns& columns,
                        const std::function<void(const DataFileStats&)>& visit);

}  // namespace tidegate::iceberg
