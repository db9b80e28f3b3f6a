#pragma once

#include <memory>
#include <string>

#include "storage/checkpoint/state_journal.hpp"
#include "storage/history/history.hpp"
#include "storage/history/sweep_schedule.hpp"
#include "storage/history/time_sets.hpp"

namespace tidegate {

/// Calls `visit(name)` for each notification that a row is.
template <class Visit>
void for_each_notification(const RowView& row, bool without_match, std::string& name, Visit visit) {
  if (row.stamp.op != Op::put && row.stamp.op != Op::erase) return;
  if (without_match) visit(row.key);
  for (std::string_view rest = row.matches; !rest.empty();) {
    const std::string_view suffix = rest.substr(0, rest.find(match_separator, 1));
    visit(name.assign(row.key).append(suffix));
    rest.remove_prefix(suffix.size());
  }
}

/// All that one shard of a feature remembers: its history and its notifications, pruned and journalled.
class FeatureStore {
 public:
  FeatureStore(const Topology& topology, std::size_t feature, std::size_t shard);

  History& history() { return *history_; }
  const History& history() const { return *history_; }

  /// Call `History::finish_adding` after a batch.
  void add(const RowView& row);
  /// Starts to fetch from memory the notifications of these keys.
  void prefetch_notifications(std::span<const std::uint64_t> hashes) const {
    if (layout_.notifies) notifications_.prefetch(hashes);
  }
  bool was_notified(std::string_view name, EventTime first, EventTime last) const {
    return notifications_.has_between(name, first, last);
  }

  /// Promises that nothing will be read at an earlier time.
  void set_horizon(EventTime horizon);
  /// For a published feature: `oldest_read` gives the oldest time at which publishing will read a key.
  void keep_for_publishing(std::function<EventTime(std::string_view key)> oldest_read);
  void prune_if_due();
  /// Prunes now, and makes the next `save` write only what is left.
  void compact();
  /// A read at an earlier time may need something that is gone.
  EventTime dropped_before() const { return dropped_before_; }

  /// The part of the history that one slice has; all of it if the source has no slices.
  const History& slice(std::string_view name) const;
  /// Journals only that slice. `with` must hold the truncations, and be whole from `horizon` on.
  void replace_slice(std::string_view name, std::unique_ptr<History> with, EventTime horizon);

  void save(Snapshot& snapshot);
  /// Shows each row to `visit`, if that is set.
  void restore(const SavedState& saved, const RowVisitor& visit);

 private:
  void remember(const RowView& row);
  void note(const RowView& row);
  void empty_slice(std::string_view name);

  const SourcePlan& source_;
  const FeaturePlan& feature_;
  const FeatureLayout& layout_;
  bool durable_;
  std::unique_ptr<History> history_;
  TimeSets notifications_;
  std::string name_;
  EventTime horizon_;
  Horizon views_;
  EventTime dropped_before_;
  SweepSchedule sweeps_;
  /// Once this has expired, so has all that the last pass kept.
  EventTime swept_through_ = EventTime::max();
  StateJournal journal_;
};

}  // namespace tidegate
