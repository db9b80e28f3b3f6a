#pragma once

#include <functional>
#include <memory>

#include "base/keys.hpp"
#include "base/memory_budget.hpp"
#include "messages/erasure.hpp"
#include "storage/checkpoint/numbered_streams.hpp"
#include "storage/checkpoint/row_gaps.hpp"
#include "storage/history/history.hpp"
#include "storage/history/history_size.hpp"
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

class ColdRun;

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
  /// It also moves rows to disk if memory is short, and merges some of those that are there.
  void prune_if_due();
  /// Prunes now, and makes the next `save` write only what is left.
  void compact();
  /// A read at an earlier time may need something that is gone.
  EventTime dropped_before() const { return dropped_before_; }

  /// Whether it has outgrown memory. It then stays on disk until the next start.
  bool is_on_disk() const { return is_on_disk_; }
  /// Moves its rows to disk if memory is short.
  void make_room();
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
  /// Shows each row to `visit`, which may be null. Only then can rows stay on disk unread.
  void restore(const SavedState& saved, const RowVisitor& visit);

 private:
  void remember(const RowView& row);
  void note(const RowView& row);
  /// Null leaves the slice empty until the next call.
  std::unique_ptr<History> exchange_slice(std::string_view name, std::unique_ptr<History> with);
  void empty_slice(std::string_view name);
  /// Visits the rows of no key.
  void save_others(const RowVisitor& visit) const;
  /// Runs `change`, and notes if it has pruned something.
  template <class Change>
  void pruning(Change change) {
    const std::size_t dropped = history_->dropped();
    change();
    if (history_->dropped() != dropped) dropped_before_ = std::max(dropped_before_, horizon_);
  }

  // row_store_disk.cpp has these.
  void change_slices(const std::function<void(std::string_view name, std::unique_ptr<History>&)>& change);
  void for_each_run(
      const std::function<void(std::string_view slice, std::uint32_t first_order, const ColdRun&)>& visit);
  void note_size(std::size_t rows, std::size_t text_bytes);
  /// For a long series of rows that is not in the journal: call it after each.
  void make_room_now_and_then();
  /// Writes every row that is only in memory to disk, and starts the journal anew.
  void write_to_disk();
  void merge_if_due();
  void save_runs(Snapshot& snapshot);
  /// Leaves the saved runs on disk, unless their rows are `wanted` or fit in memory. Returns whether it has
  /// given any to `take` instead.
  bool restore_runs(const SavedState& saved, bool wanted, const RowVisitor& take);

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

  HistorySize size_;
  MemoryAccount memory_;
  NumberedStreams runs_;
  bool is_on_disk_ = false;
  bool are_runs_unsaved_ = false;
  bool may_merge_ = false;
  EventTime merged_for_;           ///< The oldest time that counted at the last look for merges.
  std::uint64_t fresh_bytes_ = 0;  ///< Of the rows since it last wrote to disk.
  std::uint64_t writes_to_disk_ = 0;
  std::size_t unchecked_rows_ = 0;
  std::size_t frozen_ = 0;  ///< While another thread saves a slice, no run changes.
};

}  // namespace tidegate
