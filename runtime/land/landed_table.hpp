#pragma once

#include <deque>
#include <memory>
#include <set>

#include "actors/gate.hpp"
#include "runtime/finalize/table_sources.hpp"
#include "runtime/flat/stated_types.hpp"
#include "runtime/land/batch_queue.hpp"
#include "runtime/land/commit_schedule.hpp"

namespace tidegate {

/// What a checkpoint keeps of a table that is written in whole files, but for the rows.
struct SavedLanding {
  std::string name;
  std::string destination;
  TableClaim claim;
  std::string rule;
  std::vector<EventTime> with_data;
  std::uint64_t serial = 0;  ///< Of the last batch that was sealed.
  std::int64_t ordinal = 0;  ///< Of the last decision, in a cluster.
  EventTime written_until;
  EventTime whole_from;
  std::vector<TableBatch> sealed;
  TIDEGATE_FIELDS(name, destination, claim, rule, with_data, serial, ordinal, written_until, whole_from,
                  sealed)

  std::string rows_stream(std::uint64_t batch) const;
};

/// Gathers a table's rows over many checkpoints, and seals them into batches, each with the watermark that
/// holds once it is committed. The node's thread uses it, but for `release`.
class LandedTable {
 public:
  /// With `saved`, it goes on from `start.state`. Otherwise it claims the table, and may throw what that
  /// does; rows before `whole_from` have then gone elsewhere. The other references must outlive it.
  LandedTable(const Topology& topology, const FinalizePlan& plan, const Environment& environment,
              TableReporter& report, TableSources::Settled settled, const FinalizerStart& start,
              const SavedLanding* saved, EventTime whole_from);

  /// Rows beyond this are sealed at the next cut.
  std::size_t full_bytes() const;

  void start(const std::function<void(std::string)>& fail) { queue_.start(saved_.claim, fail); }
  TableSources& sources() { return sources_; }
  void observe(std::size_t source, const Chunk& chunk);

  void add(Bytes block);
  /// Seals what has come before, and then this with the rows of its export.
  void replace(const RowReplacement& replacement, std::vector<Bytes> rows) {
    replacements_.emplace_back(replacement, std::move(rows));
  }
  std::size_t open_bytes() const { return open_.bytes; }
  bool has_backlog() const;
  /// Whether a cut has something to do although nothing has been read.
  bool is_unsaved() const;
  /// The next cut seals all that there is.
  void hurry() { is_hurried_ = true; }
  /// Whether the table has all that it had been given at the last cut that was hurried.
  bool is_settled() const;

  /// Returns what to save beside the rows, which it adds to the snapshot.
  SavedLanding cut(const Feeder& feeder, Gate& gate, const CutContext& context, Snapshot& snapshot);
  /// Call once that checkpoint is committed, on any thread.
  void release();
  BatchQueue& queue() { return queue_; }

 private:
  void restore(const SavedState& state);
  void note_rows(const Bytes& block);
  void forget_committed(Snapshot& snapshot);
  void save_rows(Snapshot& snapshot);
  void cover_decisions(const Feeder& feeder, Gate& gate);
  void seal(Snapshot& snapshot);
  std::size_t uncommitted() const { return sealed_.size() - (queue_.committed() - forgotten_); }

  const Topology& topology_;
  const FinalizePlan& plan_;
  const Environment& environment_;
  TableReporter& report_;
  bool follows_;
  TableSources sources_;
  FinalizationRule rule_;
  std::optional<StatedTypes> stated_;
  CommitSchedule schedule_;
  SavedLanding saved_;  ///< Its `rule`, `with_data` and `sealed` are filled in only for a checkpoint.
  std::set<EventTime> with_data_;

  TableBatch open_;
  EventTime open_until_;          ///< Its rows are all before this time.
  std::size_t saved_blocks_ = 0;  ///< How many of its blocks the checkpoints have.
  TableCommit since_cut_;         ///< It gets rows only under the `statistics` strategy.
  std::vector<std::pair<RowReplacement, std::vector<Bytes>>> replacements_;
  std::deque<std::shared_ptr<const TableBatch>> sealed_;
  std::vector<std::shared_ptr<const TableBatch>> unreleased_;
  std::vector<SliceWatermark> cut_slices_;
  std::set<std::string> cut_retired_;
  std::uint64_t forgotten_ = 0;        ///< The batches of this run that have left `sealed_`.
  std::uint64_t hurried_through_ = 0;  ///< How many there were after the last cut that was hurried.
  bool is_hurried_ = false;
  bool has_ended_ = false;
  BatchQueue queue_;
};

}  // namespace tidegate
