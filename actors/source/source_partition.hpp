#pragma once

#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "actors/source/log_rules.hpp"
#include "actors/source/partition_landing.hpp"
#include "actors/source/partition_state.hpp"
#include "actors/source/pending_records.hpp"
#include "actors/source/promise_log.hpp"
#include "actors/source/trigger_dedup.hpp"
#include "messages/output_batch.hpp"
#include "messages/router_status.hpp"

namespace tidegate {

/// A trigger of which a source is made has been fired.
struct Firing {
  std::size_t trigger;
  Position position;
  std::string slice;
  Placement placement;
};

/// A record of a source that is made from a trigger.
struct PlacedRow {
  std::uint32_t row;
  Placement placement;
};

/// What a chunk turned into. Rows are to be sent before triggers.
struct RoutedChunk {
  struct Rows {
    std::size_t row_set;
    std::vector<RowBatch> batches;
  };
  struct Triggers {
    std::size_t shard;
    TriggerBatch batch;
  };

  std::vector<Rows> rows;
  std::vector<Triggers> triggers;
  OutputBatch late;
  OutputBatch rejects;
  std::vector<OutputBatch> landed;  ///< Each has one block of table rows, and the number of its output.
  std::uint64_t left_out = 0;       ///< Old records that a rebuild cannot use.
  Reject first_left_out;
  std::vector<Firing> firings;
  Position read;        ///< How far the log has been read, or that of the root.
  Position settled;     ///< Every record up to here has been routed.
  bool is_news = true;  ///< Its progress says something new, so shards without rows get it too.
};

/// The rules of one partition that depend on the order of its records: it keeps the watermarks, stamps
/// visible-from, and routes rows and triggers by key.
class SourcePartition {
 public:
  /// `row_positions` says, for each row set of the pipeline, up to where it has this partition's rows. The
  /// topology and the schema must outlive it.
  SourcePartition(const Topology& topology, const SourceSchema& schema, std::size_t partition,
                  PartitionState state, std::vector<Position> row_positions);

  /// Stamps the batch's records, and fills in the receipt.
  RoutedChunk process(SourceBatch& batch, const DeliveryContext& context);

  /// For a source that is made from a trigger, whose records have been placed in their root's log. The rows
  /// must be in the order of their positions, and the receipt must have its progress.
  RoutedChunk process_placed(SourceBatch& batch, std::span<const PlacedRow> rows,
                             const DeliveryContext& context);
  /// Notes how far a source that is made from a trigger has got, in the same state as any other source has.
  void note_reach(Position fired, Position settled, const Progress& progress);
  /// Fires this trigger again, silently, for the old records past this position.
  void fire_again_after(std::size_t trigger, Position position);

  const SourceSchema& schema() const { return schema_; }
  const PartitionState& state() const { return state_; }
  Counters take_counters() { return std::exchange(counters_, {}); }
  /// For watermarks that a second reading of the log has found. The next delivery announces them.
  void raise_watermarks(const Watermarks& found) {
    state_.watermarks.advance(found);
    unannounced_ = unsaved_ = true;
  }

  std::size_t number() const { return partition_; }

  /// Call after its schema has been made anew.
  void follow_schema();
  /// Whether a `dedup` would find that the one record of this batch has been sent before.
  bool has_seen(const SourceBatch& batch) const;
  /// Forgets the ids and keys that the topology's erasures cover.
  void erase();

  void save(Snapshot& snapshot);
  void restore(const SavedState& saved);

 private:
  struct TriggerState {
    const TriggerMaker* maker;
    const TriggerPlan& plan;
    std::unique_ptr<TriggerDedup> dedup;
    const std::vector<Position>* released = nullptr;
    Position started_after;  ///< The records up to here are rows only.
    bool feeds = false;      ///< A source is made from it.

    /// The sources that are made from it have the old records up to here.
    Position fed_through{std::numeric_limits<std::int64_t>::max()};
    std::vector<Position> silent;  ///< Those of `fired` that go to no output, in order.
    bool has_matched = false;      ///< A record has passed its `where`.
    bool matches = false;          ///< The current record has passed it.
    DedupMemory::Repeat repeat = DedupMemory::Repeat::none;  ///< Whether the current record came before.
    std::vector<Buffer<TriggerMaker::Fired>> fired;          ///< In the current chunk, for each shard.
  };

  /// The current chunk.
  struct Work {
    SourceBatch& batch;
    const DeliveryContext& context;
    RoutedChunk routed;
    Progress progress;
    Selection rows;  ///< The records that are rows of features.

    RecordCounts& counts() const { return context.receipt->counts; }
  };

  void finish_rebuild();
  bool is_settled(Position position) const;
  /// Does what `accept` would for the run of ordinary records from this row on, all at once. Returns its end.
  std::size_t accept_ordinary(std::size_t begin, Work& work);
  /// Returns false if the record is on `rejects`, used or not.
  bool accept(std::size_t row, Work& work);
  /// The same for a record of the source's `history`, which is never late and moves no watermark.
  bool accept_history(std::size_t row, Work& work);
  void keep_promise(EventTime watermark);
  bool has_erased_key(const SourceBatch& batch, std::size_t row) const;
  ErasedValues erased_values() const;
  /// Returns false, with `fault_` set, if the record cannot be used.
  bool check_limits_and_ids(const SourceBatch& batch, std::size_t row);
  bool use(std::size_t row, EventTime watermark, Work& work);
  void note_extent(const Frame& frame, EventTime time, Work& work);
  void advance(std::size_t row, EventTime watermark, Work& work);
  void route(Work& work);

  // source_partition_triggers.cpp has these.
  /// Whether a trigger's `dedup` finds that the record was sent again.
  bool is_resent(const SourceBatch& batch, std::size_t row, bool is_new);
  /// Returns whether the record is decided as that trigger.
  bool fire(TriggerState& trigger, std::size_t row, const Placement& placement, Work& work);
  /// Whether an output is to get the trigger's decision.
  bool is_wanted(const TriggerState& trigger, std::size_t row, const Placement& placement, Work& work);
  /// Fires the triggers of a record that is used, and reports its flaws. Returns false if it has any.
  bool fire_all(std::size_t row, const Placement& placement, Work& work);
  /// Fires those of a run of ordinary records. Call it before the greatest time includes them.
  void fire_ordinary(std::size_t begin, std::size_t end, Work& work);
  void note_firings(const TriggerState& trigger, std::size_t begin, std::size_t end, Work& work) const;
  void add_fired(TriggerState& trigger, const SourceBatch& batch, std::size_t row, bool is_expired);
  void route_triggers(Work& work);

  // source_partition_reports.cpp has these.
  [[gnu::cold]] bool reject(std::size_t row, const std::string& reason, Work& work, bool is_used = false);
  [[gnu::cold]] std::string find_row_flaw(const SourceBatch& batch, std::size_t row) const;
  void report_late(std::size_t row, Work& work);
  void note_matched_filters(RecordCounts& counts) const;
  void report_progress(Work& work);

  const Topology& topology_;
  const SourceSchema& schema_;
  const SourcePlan& source_;
  std::size_t partition_;
  PartitionState state_;
  std::vector<Position> row_positions_;
  LogRules rules_;
  PromiseLog promises_;
  PartitionLanding landing_;
  std::vector<TriggerState> triggers_;
  std::vector<bool> matched_row_sets_;  ///< Whether a record has been one of its own.
  std::string line_start_;
  Counters counters_;
  /// `state_.settled` when this run began. A position can have two records, so the current value cannot tell
  /// which records are new.
  Position settled_before_;
  EventTime late_until_;  ///< The late rows so far are all visible by then.
  std::string fault_;
  Bytes spare_;
  bool is_resumed_;  ///< An earlier run has read some of the records.
  bool stopped_ = false;
  bool unannounced_ = true;
  bool unsaved_ = true;
};

}  // namespace tidegate
