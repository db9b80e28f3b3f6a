#pragma once

#include <absl/container/btree_map.h>

#include <map>
#include <string>

#include "actors/output/published_marks.hpp"
#include "messages/outputs.hpp"
#include "messages/snapshot.hpp"
#include "plan/topology.hpp"

namespace tidegate {

/// Puts the changes of a published feature's shards in order, and writes them as records. In a cluster the
/// shards hear of partitions in different orders, so each reports its own watermarks, as if it were a
/// partition.
class ChangeMerger {
 public:
  ChangeMerger(const Topology& topology, std::size_t feature, PublishedMarks marks);

  std::size_t feature() const { return feature_; }
  void start_partition(const Progress& start) {
    if (!topology_.options.task) progress_.advance(start);
  }

  /// Returns the records that no shard can now come before.
  OutputBatch add(ChangeBatch batch);
  /// The record that tells a store of a change.
  void write_for_store(const ValueChange& change, OutputBatch& out) const;
  /// While a slice is held, no watermark record speaks for it.
  void hold(const std::string& slice, bool held);

  /// Forgets the keys that the erasures cover.
  void erase();

  void save(Snapshot& snapshot);
  void restore(const SavedState& saved);

 private:
  /// From a time and key to the values before and after.
  using Queue = absl::btree_map<std::pair<EventTime, std::string>, std::pair<std::string, std::string>>;

  void take_revision(ValueChange window);
  void write_revisions(OutputBatch& out);
  /// `repair` is empty unless the change is of a window that is published again.
  void write_change(const Queue::value_type& change, PublishedMarks::Mark& mark, OutputBatch& out,
                    std::string_view repair = {});
  void write_record(const PublishedChange& change, OutputBatch& out, Number revision = {}) const;
  void write_watermarks(OutputBatch& out);

  const Topology& topology_;
  std::size_t feature_;
  const FeaturePlan& plan_;
  bool sliced_;
  SourcePlan shards_as_source_;
  SourceProgress progress_;                                                 ///< What every shard has applied.
  std::map<std::shared_ptr<const Progress>, std::size_t> shards_reported_;  ///< From how many shards.
  std::map<std::string, Queue, std::less<>> slices_;
  /// In a store's notifications, what goes before each part of the key.
  std::vector<std::string> key_labels_;
  std::optional<PublishedRows> rows_;  ///< Unless it has the default format.
  bool is_finalized_;
  std::map<Number, Queue> revisions_;
  PublishedMarks marks_;
  Watermarks written_;
  TextSet held_;
  bool unsaved_ = true;
  bool saved_queue_ = false;  ///< Only in a cluster can changes be waiting at a checkpoint.
};

}  // namespace tidegate
