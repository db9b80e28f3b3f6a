#pragma once

#include <string>
#include <vector>

#include "messages/snapshot.hpp"
#include "runtime/finalize/partition_files.hpp"

namespace tidegate {

/// What a checkpoint keeps of a table.
struct SavedTable {
  std::string name;
  std::string progress;  ///< As `CheckpointedTable` packs it.
  /// The name of the output's destination. If it is empty, the members below are unused.
  std::string output;
  PartitionFiles::SavedSizes files;
  std::uint64_t folder_id = 0;
  bool is_backfill = false;  ///< The run replaces a range in another writer's folder.
};

/// `state` may be null.
std::vector<SavedTable> read_saved_tables(const SavedState* state);
/// Returns the streams that `read_saved_tables` reads.
Snapshot write_saved_tables(const std::vector<SavedTable>& tables);

}  // namespace tidegate
