#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "actors/answer/answerer.hpp"
#include "actors/correct/corrector.hpp"
#include "actors/feature/backlog.hpp"
#include "actors/feature/watch_list.hpp"
#include "messages/outputs.hpp"
#include "messages/trial.hpp"
#include "storage/history/change_feed.hpp"

namespace tidegate {

/// What one shard of a history group has to send. Its owner empties it after every call.
struct FeatureOutbox {
  std::vector<ReplyBatch> replies;                           ///< For each router.
  std::vector<Wakeup> wakeups;                               ///< For trigger keys.
  std::vector<std::pair<std::size_t, ChangeBatch>> changes;  ///< For the publishers of these features.
  std::size_t value_bytes = 0;                               ///< The text in the replies and the wake-ups.
  std::vector<std::string> warnings;
};

/// One shard of one feature, without its rows: the needs that wait on it, and what it publishes and corrects.
class FeatureShard {
 public:
  /// Everything passed in must outlive it. `store` and `progress` are those of the feature's row set.
  FeatureShard(const Topology& topology, std::size_t feature, std::size_t shard, RowStore& store,
               const SourceProgress& progress, FeatureOutbox& outbox);
  FeatureShard(const FeatureShard&) = delete;
  FeatureShard& operator=(const FeatureShard&) = delete;

  std::size_t feature() const { return feature_; }
  RowStore& store() { return store_; }
  const SourceProgress& progress() const { return progress_; }
  std::size_t watches() const { return watches_.size(); }
  /// Null unless the pipeline names `corrections`.
  Corrector* corrector() { return corrector_.get(); }

  /// Replies to each ask once for this need: with its answer, or `unmet` when its source has no backlog left.
  void ask(std::shared_ptr<const AskBatch> batch, std::uint32_t need);
  void watch(std::span<Watch> watches);
  void expire(NeedId id);
  /// Looks at the needs that wait, and goes on with those that it put off for a full outbox or for the disk.
  void wake();
  bool has_deferred() const {
    return !deferred_asks_.empty() || !deferred_watches_.empty() || !fetching_.empty();
  }

  /// Nothing if the read has to wait. `own` is the row that the trial's event is in this feature, or null.
  std::optional<TrialAnswer> try_read(const TrialRound& round, const TrialRead& read, const RowView* own,
                                      ArrivalTime read_at);

  // Its row set calls the next five, in this order, for each batch of rows.
  /// Whether it has to be shown the rows.
  bool observes_rows() const { return feed_ || corrector_ || watches_.awaits_notifications(); }
  /// Call before the row is added.
  void observe(const RowView& row, std::size_t partition);
  /// The changes that a store is told of at once. Call before the batch's progress is known.
  std::vector<ValueChange> changes_at_once(const RowBatch& batch);
  void finish_batch(const RowBatch& batch, std::vector<ValueChange> changes);
  /// Whether a need that waits may now be met. `has_news` says that the source has done more than give rows.
  bool may_wake(bool has_news) const {
    return !early_asks_.empty() || watches_.awaits_notifications() ||
           (has_news && !(watches_.empty() && backlog_.empty()));
  }

  /// Whether it reads keys for itself, and so needs history that no trigger does.
  bool has_own_reads() const { return plan_.publish || corrector_; }
  /// The oldest time of those reads.
  EventTime oldest_read(std::string_view key) const;

  /// For a repair. An isolated slice's changes wait, and those for a store are dropped.
  void isolate(const std::string& slice, bool isolated);
  /// In a cluster: the publisher does not hear how far this shard is in the slice, and so waits for it.
  void withhold_watermark(const std::string& slice, bool withheld);
  /// In a cluster, the features of a source may each have published a slice up to another time.
  void note_published(const std::string& slice);
  /// Call before the slice's rows are replaced by `with`. Its changes are published up to `unpublished`.
  void prepare_replacement(const std::string& slice, const SliceReplacement& with, EventTime unpublished);
  /// A window that was published goes out again with the next batch. It is not saved.
  void revise(ValueChange window) { revisions_.push_back(std::move(window)); }
  bool has_revisions() const { return !revisions_.empty(); }

  void save(Snapshot& snapshot);
  /// Call before the rows are restored, and then show it each of them.
  void restore(const SavedState& saved);
  bool observes_restored() const { return feed_.has_value(); }
  void observe_restored(const RowView& row);

 private:
  Watermarks watermarks_for_publisher() const;
  /// An ask whose first reply is due.
  struct Due {
    std::uint32_t ask;
    std::optional<Wait> wait;  ///< None for `unmet`.
    EventTime watermark;
  };

  bool is_full() const { return outbox_.value_bytes >= Span::full_batch_bytes; }
  void note_change(const RowView& row);
  void notify_watches(const RowView& row);
  /// Returns false if the ask has to wait for its source's backlog.
  bool is_due(const NeedQuery& query, EventTime watermark, std::optional<Wait>& wait);
  /// Whether one of the asks may have to wait for a late row of its own log.
  bool may_await_late_rows(const Backlog::Part& part) const;
  /// Returns the asks that are due, and keeps the others in the backlog.
  Buffer<Due> select_due(const Backlog::Part& part);
  /// Does what `reply_or_keep` would, a column at a time, if each ask either has a plain `complete` answer or
  /// waits for the backlog found at start-up. Otherwise it does nothing, and returns false.
  bool reply_to_complete(const Backlog::Part& part);
  void reply_or_keep(const Backlog::Part& part);
  /// The same for the asks whose keys are in memory. The others are put off while the disk fetches theirs.
  void reply_or_fetch(Backlog::Part part, std::size_t tries);
  bool wake_if_met(const Watch& watch, std::optional<Wait> otherwise);

  const Topology& topology_;
  std::size_t feature_;
  std::size_t shard_;
  const FeaturePlan& plan_;
  bool sliced_;
  RowStore& store_;
  const SourceProgress& progress_;
  FeatureOutbox& outbox_;
  Answerer rules_;
  WatchList watches_;
  Backlog backlog_;
  /// Watches whose timeout came while the source had a backlog again, by when their triggers were read.
  std::multimap<ArrivalTime, NeedId> overdue_;
  std::vector<Backlog::Part> deferred_asks_;
  std::vector<std::pair<Backlog::Part, std::size_t>> fetching_;  ///< Each with how often it has been tried.
  std::vector<std::pair<NeedId, std::optional<Wait>>> deferred_watches_;
  /// Asks that came before their own trigger's row, each with its need.
  std::vector<std::pair<std::shared_ptr<const AskBatch>, std::uint32_t>> early_asks_;
  std::optional<ChangeFeed> feed_;
  std::unique_ptr<Corrector> corrector_;
  std::vector<ValueChange> revisions_;
  TextSet isolated_;
  TextSet withheld_;
  TextSet seen_slices_;  ///< Only in a cluster.
  std::string name_;
  std::vector<std::uint64_t> hashes_;
};

}  // namespace tidegate
