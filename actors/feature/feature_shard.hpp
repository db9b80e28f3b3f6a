#pragma once

#include <map>
#include <optional>
#include <vector>

#include "actors/correct/corrector.hpp"
#include "actors/feature/backlog.hpp"
#include "actors/feature/unpaired_retractions.hpp"
#include "actors/feature/watch_list.hpp"
#include "storage/history/change_feed.hpp"

namespace tidegate {

/// What a feature shard has to send. Its owner empties it after every call.
struct FeatureOutbox {
  std::vector<AnswerBatch> answers;  ///< For each router.
  std::vector<Wakeup> wakeups;       ///< For trigger keys.
  std::optional<ChangeBatch> changes;
  std::size_t value_bytes = 0;  ///< In the answers and wakeups.
  std::string warning;
};

/// One shard of one feature: its rows, its view of the source's progress, and the needs that wait on them.
class FeatureShard {
 public:
  FeatureShard(const Topology& topology, std::size_t feature, std::size_t shard);
  FeatureShard(const FeatureShard&) = delete;
  FeatureShard& operator=(const FeatureShard&) = delete;

  std::size_t feature() const { return feature_; }
  FeatureOutbox& outbox() { return outbox_; }
  FeatureStore& store() { return store_; }
  const SourceProgress& progress() const { return progress_; }
  std::size_t watches() const { return watches_.size(); }
  /// Null unless the pipeline names `corrections`.
  Corrector* corrector() { return corrector_.get(); }

  /// Every partition must be started before the first rows, or a missing one would hold nothing back.
  void start_partition(const Progress& start) { progress_.advance(start); }

  /// Answers nothing, so that all the rows of an instant are in before `wake` looks at them.
  /// Returns whether a need that waits may now be met.
  bool apply(const RowBatch& batch);
  void wake();
  /// Whether it has put needs off because the outbox was full. `wake` goes on with them.
  bool has_deferred() const { return !deferred_asks_.empty() || !deferred_watches_.empty(); }

  /// Replies to each ask once: with its answer, or `unmet` when its source has no backlog left.
  void ask(AskBatch batch);
  void watch(std::vector<Watch> watches);
  void expire(NeedId id);

  /// These four are for a repair. An isolated slice's changes wait, and those for a store are dropped.
  void isolate(const std::string& slice, bool isolated);
  /// `with` is whole from `horizon` on, and the slice's changes are published up to `unpublished`.
  void replace_slice(const std::string& slice, std::unique_ptr<History> with, EventTime horizon,
                     EventTime unpublished);
  const History& slice(std::string_view name) const { return store_.slice(name); }
  History& history() { return store_.history(); }

  void compact(EventTime horizon);
  void save(Snapshot& snapshot, EventTime horizon);
  void restore(const SavedState& saved);

 private:
  EventTime oldest_read(std::string_view key) const;
  void drop_isolated(std::vector<ValueChange>& changes) const;
  void note_change(const RowView& row);
  void warn_of_unpaired_retraction();
  bool is_full() const { return outbox_.value_bytes >= Span::full_batch_bytes; }
  void reply_or_keep(const Backlog::Part& part);
  bool reply(const NeedQuery& query, EventTime watermark);
  bool wake_if_met(const Watch& watch, std::optional<Wait> otherwise);

  const Topology& topology_;
  std::size_t feature_;
  std::size_t shard_;
  const FeaturePlan& plan_;
  SourceProgress progress_;
  FeatureStore store_;
  Answerer rules_;
  WatchList watches_;
  Backlog backlog_;
  /// Watches whose timeout came while the source had a backlog again, by when their triggers were read.
  std::multimap<ArrivalTime, NeedId> overdue_;
  std::vector<Backlog::Part> deferred_asks_;
  std::vector<std::pair<NeedId, std::optional<Wait>>> deferred_watches_;
  std::optional<UnpairedRetractions> retractions_;
  std::vector<AskBatch> early_asks_;  ///< Asks that came before their own trigger's row.
  std::optional<ChangeFeed> feed_;
  std::unique_ptr<Corrector> corrector_;
  TextSet isolated_;
  FeatureOutbox outbox_;
  std::string name_;
  std::vector<std::uint64_t> hashes_;
  bool progress_unsaved_ = true;
};

}  // namespace tidegate
