#pragma once

#include <memory>
#include <optional>
#include <set>

#include "runtime/finalize/backfill.hpp"
#include "runtime/finalize/folder_claim.hpp"
#include "runtime/finalize/input_start.hpp"

namespace tidegate {

struct GateStart;

/// A run's hold on the folder of an output: how it takes the folder over, and what it leaves there for
/// later runs.
class OutputFolder {
 public:
  /// It only reads, and throws what `claim_folder` does. The references but for `start` must outlive it.
  OutputFolder(const Topology& topology, const FinalizePlan& table, Disk& disk, MarkerFolder& markers,
               const FinalizerStart& start, const SavedTable* saved);

  const FolderClaim& claim() const { return claim_; }
  PartitionedOutput& output() { return output_; }
  /// Null unless the run is one.
  Backfill* backfill() { return backfill_ ? &*backfill_ : nullptr; }
  /// Whether a node may go on here, whose open partitions the end of a backfill's input must not close.
  bool belongs_to_node() const { return writer_.kind == WriterFile::Kind::node; }
  std::uint64_t id() const { return writer_.id; }

  /// For a folder that it resumes: tells `gate` which lines were written after the checkpoint. `watermark` is
  /// the checkpoint's.
  void recover(const PartitionFiles::SavedSizes& mark, EventTime watermark, GateStart& gate);
  /// Makes the first changes. Lines before `whole_from` may have gone elsewhere, or nowhere. Returns
  /// partitions that may lack their marker.
  std::set<EventTime> take_over(EventTime whole_from, std::uint64_t new_id);
  /// Keeps markers from the partitions that lines before this time may belong to, unless they are final.
  void add_gap_before(EventTime time);
  /// The oldest line in the backfill's range that it or an earlier one removed; infinite if there is none.
  EventTime oldest_erased() const;
  /// Ends the backfill. `input` is as for `Backfill::finish`, and `start` says how far back it reached.
  /// Returns the time from which its lines are whole.
  EventTime finish_backfill(TimeSpan input, InputStart start, const std::set<EventTime>& with_data);
  /// Writes down how far a checkpoint has come, unless an earlier run came further.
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
