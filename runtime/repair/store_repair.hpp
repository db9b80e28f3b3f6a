#pragma once

#include <deque>
#include <vector>

#include "runtime/repair/live_slice.hpp"
#include "runtime/repair/store_sync.hpp"

namespace tidegate {

/// Brings the stores of a slice's published features up to date with the live view, after the publisher was
/// isolated or the view was replaced. It works through one feature after the other, in small batches, on the
/// driving thread. It saves nothing: after a restart, it begins again.
///
/// An `index` is a feature's index in the scope, and `standby` is `RepairViews::standby`.
class StoreRepair {
 public:
  /// The references must outlive this object.
  StoreRepair(const RepairHost& host, const LiveSlice& live)
      : host_(host), live_(live), held_back_(live.scope().features.size()) {}

  /// Remembers the keys of rows that arrived while the publisher was isolated, and that the store has missed.
  /// `row_set` is an index in the scope.
  void note_held_back(std::size_t row_set, const PackedRows& rows);
  /// Says that it is unknown what the stores have missed, as after a restart. Any key may then be stale.
  void mark_all_stale() { all_stale_ = true; }
  bool is_all_stale() const { return all_stale_; }

  bool has_stores() const;
  /// Lists the keys of both views as the work to do, in place of any unfinished work. The node goes on
  /// meanwhile, with the slice still isolated, and the standby view must stay as it is. Call `catch_up` when
  /// the held-back rows are noted.
  void begin(const std::vector<SliceView>& standby);
  void catch_up();
  bool is_writing() const { return !pending_.empty(); }
  /// When `write_batch` should be called next; infinite if nothing is left to write.
  ArrivalTime next_due() const { return is_writing() ? due_ : ArrivalTime::max(); }
  /// Compares a batch of keys with the store, and writes those that differ. Drain the gate first, because a
  /// value that was read earlier could overwrite a later one of the same version. If the store is
  /// unreachable, it logs that once for each outage, and leaves the batch for the next call.
  StoreSync::Counts write_batch(const std::vector<SliceView>& standby);

  /// Whether the last `write_batch` found its store unreachable.
  bool is_unreachable() const { return is_unreachable_; }
  void forget_outage() { is_unreachable_ = false; }

 private:
  struct PendingFeature {
    std::size_t index;
    StoreSync sync;
  };

  const RepairHost& host_;
  const LiveSlice& live_;
  std::vector<TextSet> held_back_;  ///< The keys from `note_held_back`, for each feature.
  bool all_stale_ = false;
  std::deque<PendingFeature> pending_;
  bool is_unreachable_ = false;
  ArrivalTime due_;
};

}  // namespace tidegate
