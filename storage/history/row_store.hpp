#pragma once

#include <functional>
#include <memory>

#include "base/keys.hpp"
#include "messages/erasure.hpp"
#include "storage/checkpoint/row_gaps.hpp"
#include "storage/history/history.hpp"
#include "storage/history/row_journal.hpp"
#include "storage/history/slice_replacement.hpp"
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

/// All that one shard of a row set remembers: its history and its notifications, pruned and journalled.
class RowStore {
 public:
  /// The topology must outlive it.
  RowStore(const Topology& topology, std::size_t row_set, std::size_t shard);

  const RowSet& row_set() const { return row_set_; }
  History& history() { return *history_; }
  const History& history() const { return *history_; }

  /// Call `History::finish_adding` after a batch.
  void add(const RowView& row);
  void add_all(const RowBatch& rows);
  /// Starts to fetch from memory the notifications of these keys.
  void prefetch_notifications(std::span<const std::uint64_t> hashes) const {
    if (row_set_.layout.notifies) notifications_.prefetch(hashes);
  }
  bool was_notified(std::string_view name, EventTime first, EventTime last) const {
    return notifications_.has_between(name, first, last);
  }

  /// Promises that no trigger will read at an earlier time.
  void set_horizon(EventTime horizon);
  /// For publishing and corrections: `oldest_read` gives the oldest time at which they will read a key.
  void keep_for_other_reads(std::function<EventTime(std::string_view key)> oldest_read);
  void prune_if_due();
  /// Prunes now, and makes the next `save` write only what is left.
  void compact();
  /// A read at an earlier time may need something that is gone.
  EventTime dropped_before() const { return dropped_before_; }

  const RowGaps& gaps() const { return gaps_; }
  /// In a cluster, for the rows that were on their way during an edit.
  void add_gaps(const RowGaps& more) {
    gaps_.add(more);
    gaps_unsaved_ = true;
  }

  /// The part of the history that one slice has; all of it if the source has no slices.
  const History& slice(std::string_view name) const;
  /// Returns the slice as it is now, for another thread to save. Until `thaw` it must be neither replaced nor
  /// erased from.
  const History& freeze(std::string_view name);
  /// Adds the rows that the slice has been given since to `later`.
  void thaw(std::string_view name, PackedRows& later);
  /// Journals only that slice. Its new history must be whole from `horizon` on. `with` gets the old one.
  void replace_slice(std::string_view name, SliceReplacement& with, EventTime horizon);
  /// Takes out what the topology's erasures cover. The next `save` writes the rest anew.
  void erase(ErasureReport& report);

  void save(Snapshot& snapshot);
  /// Shows each row to `visit`.
  void restore(const SavedState& saved, const RowVisitor& visit);

 private:
  void remember(const RowView& row);
  void note(const RowView& row);
  /// Null leaves the slice empty until the next call.
  std::unique_ptr<History> exchange_slice(std::string_view name, std::unique_ptr<History> with);
  void empty_slice(std::string_view name);
  std::size_t live_entries() const { return history_->rows() + notifications_.size(); }

  const Topology& topology_;
  const RowSet& row_set_;
  bool durable_;
  bool forgets_;  ///< Its rows all stop counting as time passes.
  std::unique_ptr<History> history_;
  TimeSets notifications_;
  std::string name_;
  EventTime horizon_;
  Horizon views_;
  EventTime dropped_before_;
  SweepSchedule sweeps_;
  /// Once this has expired, so has all that the last pass kept.
  EventTime swept_through_ = EventTime::max();
  RowJournal journal_;
  std::size_t shard_;
  RowGaps gaps_;
  bool gaps_unsaved_ = false;
};

}  // namespace tidegate
