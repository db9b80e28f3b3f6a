#pragma once

#include <memory>
#include <vector>

#include "actors/source/log_rules.hpp"
#include "actors/source/partition_state.hpp"
#include "actors/source/row_maker.hpp"
#include "actors/source/trigger_dedup.hpp"
#include "actors/source/trigger_maker.hpp"
#include "messages/delivery.hpp"
#include "messages/router_status.hpp"

namespace tidegate {

/// What a chunk turned into. Rows are to be sent before triggers.
struct RoutedChunk {
  struct Rows {
    std::size_t feature;
    std::vector<RowBatch> batches;
  };
  struct Triggers {
    std::size_t shard;
    TriggerBatch batch;
  };
  std::vector<Rows> rows;
  std::vector<Triggers> triggers;
  Bytes late;
  Bytes rejects;
  std::uint64_t left_out = 0;  ///< Old records that a rebuild cannot use.
  Reject first_left_out;
};

/// The rules of one partition: it keeps the watermarks, stamps visible-from, and routes by key.
class SourcePartition {
 public:
  /// `feature_positions` says, for each feature of the pipeline, up to where it has this partition's rows.
  SourcePartition(const Topology& topology, std::size_t source, std::size_t partition, PartitionState state,
                  std::vector<Position> feature_positions);

  /// Also fills in the delivery's receipt.
  RoutedChunk process(const ChunkDelivery& delivery);

  const PartitionState& state() const { return state_; }
  Counters take_counters() { return std::exchange(counters_, {}); }

  /// For watermarks that a second reading of the log has found. The next delivery announces them.
  void raise_watermarks(const Watermarks& found) {
    state_.watermarks.advance(found);
    unannounced_ = unsaved_ = true;
  }

  void save(Snapshot& snapshot);
  void restore(const SavedState& saved);

 private:
  struct TriggerState {
    std::size_t trigger;
    TriggerMaker maker;
    std::unique_ptr<TriggerDedup> dedup;
    const std::vector<Position>* released = nullptr;
    bool matches = false;  ///< The record in hand, as is the next.
    DedupMemory::Repeat repeat = DedupMemory::Repeat::none;
    std::vector<TriggerBatch> batches;
  };
  /// The chunk in hand.
  struct Work {
    const ChunkDelivery& delivery;
    RoutedChunk routed;
    Progress progress;
  };

  void finish_rebuild();
  /// Returns false if the record is on `rejects`, used or not.
  bool accept(const Frame& frame, Work& work);
  /// Returns why the record cannot be used, or nothing.
  std::string check_limits_and_ids(const Record& record);
  bool use(const Frame& frame, Record& record, Work& work);
  bool reject(const Frame& frame, const std::string& reason, Work& work, bool is_used = false);
  void note_extent(const Frame& frame, const Record& record, Work& work);
  void advance(const Record& record, Work& work);
  void report_late(const Record& record, Work& work);
  /// Whether a trigger's `dedup` finds that the record was sent again.
  bool is_resent(const Record& record, bool is_new);
  void add_trigger(TriggerState& trigger_state, const Record& record, Work& work);
  void note_matched_filters(RecordCounts& counts) const;
  void finish(Work& work);

  const Topology& topology_;
  const SourcePlan& source_;
  std::size_t partition_;
  PartitionState state_;
  std::vector<Position> feature_positions_;
  RecordReader reader_;
  LogRules rules_;
  std::vector<RowMaker> features_;
  std::vector<TriggerState> triggers_;
  std::string line_start_;
  Counters counters_;
  Position settled_before_;  ///< A position can have two frames, so `state_.settled` cannot tell what is new.
  EventTime late_until_;     ///< The late rows so far are all visible by then.
  std::string flaw_;         ///< Of the record in hand, which is used all the same.
  bool is_resumed_;          ///< An earlier run has read some of the records.
  bool stopped_ = false;
  bool unannounced_ = true;
  bool unsaved_ = true;
};

}  // namespace tidegate
