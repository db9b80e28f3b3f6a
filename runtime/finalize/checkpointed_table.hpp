#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "plan/topology.hpp"
#include "runtime/finalize/notifications.hpp"
#include "runtime/finalize/output_folder.hpp"
#include "runtime/finalize/table_reporter.hpp"

namespace tidegate {

class Feeder;

/// A table whose watermark advances with the node's checkpoints: either a partitioned output, or an outside
/// table whose commits a source reports as notifications. `cut` runs on the driving thread. `prepare` and
/// `publish` follow on any thread, and must end before the next `cut`.
class CheckpointedTable {
 public:
  /// For each source and partition, the last record that earlier runs had read.
  using Settled = std::vector<std::vector<Position>>;

  /// Writes nothing, and throws what `claim_folder` throws. `saved` may be null. The first four arguments
  /// must outlive this object.
  CheckpointedTable(const Topology& topology, const FinalizePlan& plan, Disk& disk, TableReporter& report,
                    Settled settled, const FinalizerStart& start, const SavedTable* saved);

  std::size_t first_source() const { return sources_.front(); }
  /// Null unless the table is a partitioned output.
  OutputFolder* folder() { return folder_.get(); }

  /// These two call the `OutputFolder` methods of the same names.
  void recover(const PartitionFiles::SavedSizes& saved, GateStart& gate);
  void take_over(EventTime whole_from, std::uint64_t new_id);

  /// Call this with each chunk that the feeder delivers.
  void observe_chunk(std::size_t source, std::size_t partition, const Chunk& chunk, ArrivalTime date);

  struct CutContext {
    std::uint64_t checkpoint = 0;
    EventTime now;
    /// An output's watermark may pass this only by `max_ahead`.
    EventTime wall_clock = EventTime::max();
    bool is_isolated = false;  ///< A repair holds back changes of the first source.
  };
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
  /// Passes the sources' watermarks to the rule. Returns whether every source has ended.
  bool take_source_watermarks(const Feeder& feeder, EventTime now);
  void cut_output(const Feeder& feeder, const CutContext& context);
  bool is_rebuilding(const Feeder& feeder) const;
  EventTime oldest_held(const Feeder& feeder) const;
  EventTime newest_record(const Feeder& feeder) const;
  /// The time before which the sources' logs have lost records that would have become lines.
  EventTime trimmed_before(const Feeder& feeder) const;
  /// The end of the last partition that has lines.
  EventTime end_of_lines(const Feeder& feeder) const;
  EventTime allowed_for_output(const Feeder& feeder, bool closes_last, EventTime wall_clock) const;
  WrittenPositions written_positions(const Feeder& feeder) const;
  void finish_backfill(const BackfillEnd& end);
  void report_markers();
  bool is_feature() const;

  std::string pack() const;
  void unpack(std::string_view bytes);

  const Topology& topology_;
  const FinalizePlan& plan_;
  TableReporter& report_;
  Settled settled_;
  std::vector<std::size_t> sources_;
  FinalizationRule rule_;
  /// Whether a repair isolated the source at the last cut, or may have done so in an earlier run.
  bool was_isolated_;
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
  std::optional<WrittenPositions> unrecorded_;
  std::optional<BackfillEnd> backfill_end_;
};

}  // namespace tidegate
