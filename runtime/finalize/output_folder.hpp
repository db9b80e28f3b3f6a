#pragma once

#include <memory>
#include <optional>
#include <set>

#include "runtime/finalize/backfill.hpp"
#include "runtime/finalize/folder_claim.hpp"

namespace tidegate {

struct GateStart;

/// How far back the input of a backfill reaches. Each time is infinite until there is one.
struct InputStart {
  EventTime record = EventTime::max();  ///< The time of the oldest record that was read.
  EventTime line = EventTime::max();    ///< The time of the oldest line that the records gave.
};

/// One run's use of the folder of a partitioned output: how it recovers and takes the folder over, and what
/// it records in `_WRITER` for later runs.
class OutputFolder {
 public:
  /// Writes nothing, and throws what `claim_folder` throws. All references but `start` must outlive this
  /// object.
  OutputFolder(const Topology& topology, const FinalizePlan& table, Disk& disk, MarkerFolder& markers,
               const FinalizerStart& start, const SavedTable* saved);

  const FolderClaim& claim() const { return claim_; }
  PartitionedOutput& output() { return output_; }
  /// Null unless the run is a backfill.
  Backfill* backfill() { return backfill_ ? &*backfill_ : nullptr; }
  /// Whether a node may resume in this folder. If so, the end of a backfill's input must not close the node's
  /// open partitions.
  bool belongs_to_node() const { return writer_.kind == WriterFile::Kind::node; }
  std::uint64_t id() const { return writer_.id; }

  /// Tells `gate` which lines were written after the checkpoint, in a folder that the run resumes.
  /// `watermark` is the checkpoint's.
  void recover(const PartitionFiles::SavedSizes& saved, EventTime watermark, GateStart& gate);
  /// Makes the run's first changes to the folder. Lines before `whole_from` may have gone to another
  /// destination, or to none. Returns partitions that have data and may lack a marker.
  std::set<EventTime> take_over(EventTime whole_from, std::uint64_t new_id);
  /// Withholds markers from the partitions that lines before this time may belong to, unless those are
  /// already final.
  void add_gap_before(EventTime time);
  /// The time of the oldest line in the backfill's range that this or an earlier backfill removed; infinite
  /// if there is none.
  EventTime oldest_erased() const;
  /// Ends the backfill. `input` is as for `Backfill::finish`, and `start` says how far back it reached.
  /// Returns the time from which its lines are whole.
  EventTime finish_backfill(TimeSpan input, InputStart start, const std::set<EventTime>& with_data);
  /// Records in `_WRITER` how far a checkpoint has come, unless an earlier run came further.
  void save_written_positions(WrittenPositions written);

 private:
  const Topology& topology_;
  const FinalizePlan& table_;
  Disk& disk_;
  MarkerFolder& markers_;
  FolderClaim claim_;
  WriterFile writer_;
  PartitionedOutput output_;
  std::optional<Backfill> backfill_;
};

}  // namespace tidegate
