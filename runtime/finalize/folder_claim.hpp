#pragma once

#include <optional>
#include <string>
#include <vector>

#include "messages/snapshot.hpp"
#include "plan/finalize_plan.hpp"
#include "plan/topology.hpp"
#include "runtime/finalize/marker_folder.hpp"
#include "runtime/finalize/partition_files.hpp"
#include "runtime/finalize/writer_file.hpp"

// What a start may do with the folder of an output. Nothing here writes.
namespace tidegate {

struct Manifest;

/// How a node is started.
struct FinalizerStart {
  const SavedState* state = nullptr;  ///< Null on a first run, as is the next.
  const Manifest* manifest = nullptr;
  bool allow_loss = false;
  bool follow = false;
  bool write_live = false;  ///< Without it no catalog is used.
  bool overwrite = false;
};

/// What a checkpoint keeps of a table.
struct SavedTable {
  std::string name;
  std::string progress;  ///< As `CheckpointedTable` packs it.
  std::string output;    ///< The name of its destination. If it is empty, the rest means nothing.
  PartitionFiles::SavedSizes files;
  std::uint64_t folder_id = 0;
  bool is_backfill = false;  ///< It replaces a range in a folder that is another writer's.
};

std::vector<SavedTable> read_saved_tables(const SavedState* state);
/// Streams that `read_saved_tables` reads.
Snapshot write_saved_tables(const std::vector<SavedTable>& tables);

struct FolderClaim {
  enum class Action : std::uint8_t {
    create,  ///< It holds nothing.
    resume,
    start_over,
    backfill,
    resume_backfill,
  };

  Action action = Action::create;
  std::optional<WriterFile> writer;
  std::vector<EventTime> lost;   ///< Partitions that have lost lines, which the user has accepted.
  std::vector<EventTime> grown;  ///< The same for those that something else has added to.

  bool resumes() const { return action == Action::resume || action == Action::resume_backfill; }
  bool is_backfill() const { return action == Action::backfill || action == Action::resume_backfill; }
};

/// Throws a Failure that says what to do if the start would destroy or repeat lines. `saved` may be null.
FolderClaim claim_folder(const FinalizePlan& table, Disk& disk, const GateOptions& options,
                         const FinalizerStart& start, const SavedTable* saved);

/// For a folder that the output no longer goes to: its files, or nothing if they are gone. Throws a Failure
/// if it is then unknown which lines were written.
std::optional<PartitionFiles> find_former_folder(Disk& disk, const FinalizerStart& start,
                                                 const SavedTable& saved);

}  // namespace tidegate
