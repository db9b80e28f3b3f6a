#pragma once

#include <span>
#include <vector>

#include "actors/source/pending_records.hpp"
#include "actors/source/source_partition.hpp"
#include "messages/decided_records.hpp"

namespace tidegate {

/// One partition of a source that is made from a trigger. It hears which triggers its parent has fired, and
/// passes each record on as soon as that trigger is decided. Its progress is its parent's, held back by the
/// records that are still to come.
class DerivedPartition {
 public:
  /// The topology and the schema must outlive it.
  DerivedPartition(const Topology& topology, const SourceSchema& schema, std::size_t partition,
                   PartitionState state);

  std::size_t source() const { return source_; }
  std::size_t trigger() const { return trigger_; }
  std::size_t parent() const { return topology_.plan.triggers[trigger_].source; }
  /// The triggers up to here have been fired for it.
  Position fired_through() const { return records_.state().position; }

  /// Takes what a delivery of its parent has turned into. Call it before those triggers go to their routers.
  RoutedChunk follow(const RoutedChunk& routed, const DeliveryContext& parent, DeliveryContext& context);
  /// Passes on the records of triggers that have been decided. As for `follow`, `context` must have a
  /// receipt, and its other members are filled in.
  RoutedChunk take(DecidedRecords& decided, DeliveryContext& context);

  /// Call after its schema has been made anew.
  void follow_schema() { records_.follow_schema(); }

  void save(Snapshot& snapshot);
  void restore(const SavedState& saved, const ReadTimes& held);

 private:
  const Progress& parent_progress() const { return parent_.partitions().front(); }
  RoutedChunk pass_on(SourceBatch& batch, std::span<const PlacedRow> rows, Progress progress,
                      DeliveryContext& context);
  ReaderState reader_state() const;
  /// Returns the watermarks that have advanced since the last call. `moved` has those of the parent that
  /// have.
  Watermarks advance_watermarks(const Watermarks& moved);
  bool is_news(const Progress& progress) const;

  const Topology& topology_;
  std::size_t source_;
  std::size_t trigger_;
  std::size_t partition_;
  SourcePartition records_;
  PendingRecords pending_;
  SourceProgress parent_;  ///< Of this partition alone, as number 0.
  Position root_read_;
  Position parent_settled_;
  EventTime parent_greatest_;
  EventTime spread_common_;  ///< The parent's common watermark, when it was last given to each slice.
  std::vector<EventTime> horizons_;
  Progress told_;  ///< What it has said so far in this run.
  WeakRows weak_;
  bool unsaved_ = true;
};

}  // namespace tidegate
