#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "plan/topology.hpp"
#include "runtime/finalize/notifications.hpp"
#include "runtime/finalize/output_folder.hpp"
#include "runtime/finalize/table_reporter.hpp"
#include "runtime/finalize/table_sources.hpp"

namespace tidegate {

class Feeder;

/// A table whose watermark advances with the node's checkpoints: either a partitioned output, or an outside
/// table whose commits a source reports as notifications. `cut` runs on the driving thread. `prepare` and
/// `publish` follow on any thread, and must end before the next `cut`.
class CheckpointedTable {
 public:
  /// Writes nothing, and throws what `claim_folder` throws. `saved` may be null. The first four arguments
  /// must outlive this object.
  CheckpointedTable(const Topology& topology, const FinalizePlan& plan, Disk& disk, TableReporter& report,
                    TableSources::Settled settled, const FinalizerStart& start, const SavedTable* saved);

  std::size_t first_source() const { return sources_.all().front(); }
  /// Null unless the table is a partitioned output.
  OutputFolder* folder() { return folder_.get(); }

  /// These two call the `OutputFolder` methods of the same names.
  void recover(const PartitionFiles::SavedSizes& saved, GateStart& gate);
  void take_over(EventTime whole_from, std::uint64_t new_id);

  /// Call this with each chunk that the feeder delivers.
  void observe_chunk(std::size_t source, std::size_t partition, const Chunk& chunk, ArrivalTime date);

  /// Advances the watermark, and returns what the checkpoint must save. Call it with the gate drained.
  SavedTable cut(const Feeder& feeder, const CutContext& context);
  /// Call before the checkpoint is committed. It syncs the lines that the checkpoint covers, and reports the
  /// late ones.
  void prepare();
  /// Call after the checkpoint is committed. It writes the markers, and returns the watermark.
  EventTime publish();

 private:
  /// What the end of a backfill lets it publish.
  struct BackfillEnd {
    InputStart input_start;
    EventTime input_end;
    EventTime watermark;
  };

  void add(TableCommit commit);
  void cut_output(const Feeder& feeder, const CutContext& context);
  void finish_backfill(const BackfillEnd& end);
  void report_markers();
  void save_history();

  std::string pack() const;
  void unpack(std::string_view bytes);

  const Topology& topology_;
  const FinalizePlan& plan_;
  TableReporter& report_;
  TableSources sources_;
  FinalizationRule rule_;
  std::optional<MarkerFolder> markers_;
  std::unique_ptr<OutputFolder> folder_;
  std::unique_ptr<Notifications> notifications_;
  std::set<EventTime> with_data_;  ///< The partitions that have data and may have no marker yet.
  bool has_ended_ = false;
  InputStart input_start_;
  /// The oldest line that backfills removed. Once the input reaches back to it, `observe_chunk` can stop
  /// parsing.
  EventTime oldest_erased_ = EventTime::max();

  // What a cut leaves for `prepare` and `publish`.
  PartitionFiles::Cut files_cut_;
  std::vector<std::pair<TableCommit, FinalizationRule::CommitIssues>> unreported_;
  EventTime trimmed_before_;
  EventTime cut_at_;
  std::vector<std::pair<EventTime, const char*>> changed_;  ///< Final partitions, and why they have changed.
  std::optional<WrittenPositions> unrecorded_;
  std::optional<BackfillEnd> backfill_end_;
};

}  // namespace tidegate
