#pragma once

#include <deque>
#include <optional>

#include "actors/feature/feature_shard.hpp"
#include "actors/feature/unpaired_retractions.hpp"

namespace tidegate {

/// One shard of one row set: its rows, its view of the source's progress, and the features that read them.
class RowSetShard {
 public:
  /// The topology and the outbox must outlive it.
  RowSetShard(const Topology& topology, std::size_t row_set, std::size_t shard, FeatureOutbox& outbox);
  RowSetShard(const RowSetShard&) = delete;
  RowSetShard& operator=(const RowSetShard&) = delete;

  std::size_t row_set() const { return number_; }
  std::size_t shard() const { return shard_; }
  RowStore& store() { return store_; }
  const SourceProgress& progress() const { return progress_; }
  /// In the order of the row set's.
  std::deque<FeatureShard>& features() { return features_; }

  /// Every partition must be started before the first rows, or a missing one would hold nothing back.
  void start_partition(const Progress& start) { progress_.advance(start); }
  /// Answers nothing, so that all the rows of an instant are in before the features wake. Returns whether a
  /// need that waits may now be met.
  bool apply(const RowBatch& sent);

  /// For a repair. As `RowStore::replace_slice`. The slice's changes are published up to `published`.
  void replace_slice(const std::string& slice, SliceReplacement& with, EventTime horizon,
                     EventTime published);

  /// With `compacts`, it is pruned and rewritten whether or not that is due.
  void save(Snapshot& snapshot, EventTime horizon, bool compacts);
  void restore(const SavedState& saved);

 private:
  void add_rows(const RowBatch& batch);
  void warn_of_unpaired_retraction();

  const Topology& topology_;
  std::size_t number_;
  std::size_t shard_;
  const RowSet& row_set_;
  FeatureOutbox& outbox_;
  SourceProgress progress_;
  RowStore store_;
  std::deque<FeatureShard> features_;
  std::optional<UnpairedRetractions> retractions_;
  bool progress_unsaved_ = true;
};

}  // namespace tidegate
