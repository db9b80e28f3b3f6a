#pragma once

#include <optional>
#include <string>
#include <vector>

#include "messages/snapshot.hpp"
#include "plan/finalize_plan.hpp"
#include "plan/topology.hpp"
#include "runtime/finalize/marker_folder.hpp"
#include "runtime/finalize/partition_files.hpp"
#include "runtime/finalize/saved_table.hpp"
#include "runtime/finalize/writer_file.hpp"

// Decides what a starting run may do with the folder of a partitioned output. Nothing here writes.
namespace tidegate {

struct Manifest;

/// The state and the flags that a node is started with.
struct FinalizerStart {
  const SavedState* state = nullptr;  ///< Null on a first run, as is `manifest`.
  const Manifest* manifest = nullptr;
  bool allow_loss = false;
  bool follow = false;
  bool write_live = false;  ///< Without it no catalog is used.
  bool overwrite = false;
};

WriterFile::Kind writer_kind(const FinalizerStart& start, const GateOptions& options);

/// What a run will do with a folder, and what it found there.
struct FolderClaim {
  enum class Action : std::uint8_t {
    create,  ///< The folder holds nothing yet.
    resume,
    start_over,
    backfill,
    resume_backfill,
  };

  Action action = Action::create;
  std::optional<WriterFile> writer;
  std::vector<EventTime> lost;   ///< Partitions that have lost lines, which the user has accepted.
  std::vector<EventTime> grown;  ///< Partitions that another writer has added to, also accepted.

  bool resumes() const { return action == Action::resume || action == Action::resume_backfill; }
  bool is_backfill() const { return action == Action::backfill || action == Action::resume_backfill; }
};

/// Throws a Failure that says what to do if the start would destroy or repeat lines. `saved` may be null.
FolderClaim claim_folder(const FinalizePlan& table, Disk& disk, const GateOptions& options,
                         const FinalizerStart& start, const SavedTable* saved);

/// Returns the files of a folder that the output no longer goes to, or nothing if they are gone. Throws a
/// Failure if their loss leaves it unknown which lines were written.
std::optional<PartitionFiles> find_former_folder(Disk& disk, const FinalizerStart& start,
                                                 const SavedTable& saved);

}  // namespace tidegate
