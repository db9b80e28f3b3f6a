#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/repair/lifecycle.hpp"
#include "runtime/repair/live_slice.hpp"
#include "runtime/repair/repair_views.hpp"
#include "runtime/repair/slice_replay.hpp"
#include "runtime/repair/store_repair.hpp"
#include "runtime/repair/view_pair.hpp"

namespace tidegate {

/// Carries out the repair of one slice on the running node. It only puts the work in order: `RepairLifecycle`
/// decides which steps are allowed, `SliceReplay` builds the staging view, `RepairViews` holds and saves the
/// views, `ViewPair` compares and exchanges them, and `StoreRepair` updates the stores.
///
/// Each step changes memory, then commits a checkpoint, and only after that is anything published. A step
/// that throws RepairRefused has left the views as they were. Only the driving thread uses this class. What
/// grows with the slice is done beside the node, on copies, and meanwhile only `report`, `record`,
/// `is_isolated` and `save` are called.
class SliceRepair {
 public:
  /// The host must outlive this object. `slice_number` is the slice's index among its source's repairs.
  SliceRepair(const RepairHost& host, std::size_t source, std::string slice, std::size_t slice_number);
  SliceRepair(const SliceRepair&) = delete;
  SliceRepair& operator=(const SliceRepair&) = delete;

  const RepairScope& scope() const { return scope_; }
  const RepairRecord& record() const { return lifecycle_.record(); }
  /// The record's report, with the present watermark and the counts of a replay that is still running.
  RepairReport report() const;
  /// Whether the slice's changes are held back, as they also are until a swap or a rollback is committed.
  bool is_isolated() const { return live_.is_isolated(); }

  // The steps of `tidegate repair`.
  void start(const RepairRequest& request);
  std::vector<KeyComparison> compare(const std::vector<std::string>& key);
  /// All that the last comparison of the views found.
  std::vector<KeyComparison> differences() const;
  void swap(const RepairAllowance& allow);
  void rollback();
  void discard();

  // For a task of a cluster, which repairs its own keys.
  /// Compares the views again.
  void check();
  const std::vector<AggregateHazards>& hazards() const { return lifecycle_.hazards(); }
  /// Whether other tasks have yet to be sent what their views need.
  bool has_untold_versions() const { return live_.has_untold_versions(); }
  /// The part of a swap that has to wait until every task has the new view.
  void raise_watermarks();

  /// Does a bounded amount of the work between those steps: the replay and the store writes.
  void step();
  /// When `step` must be called next. A replay that has its own thread wakes the node by itself.
  ArrivalTime next_step() const;
  /// Call before the node stops. `for_good` says that no later run will publish what was held back, so this
  /// one ends the isolation and finishes the store writes.
  void stop(bool for_good);

  /// Returns whether there has been a swap or a rollback since the last call.
  bool take_exchanged() { return lifecycle_.take_exchanged(); }
  /// Adds the changes of the views to a checkpoint. Returns whether `record` must be saved too.
  bool save(Snapshot& snapshot);
  /// Call before the gate gets its first message. `same_features` says whether the source's features are
  /// still defined as they were at the checkpoint.
  void restore(const RepairRecord& record, const SavedState& saved, bool same_features);

 private:
  /// Throws RepairRefused if a feature has published its last change, so that no correction can follow.
  void require_open_feeds() const;
  SliceReplay::Job plan_job(const RepairRequest& request, std::string& description) const;
  void launch_replay(SliceReplay::Job job);
  void restart_replay();
  void finish_replay();
  void stage(SliceReplay::Result result);
  void finish_exchange(ViewPair::Exchange exchange);
  /// Ends an isolated repair whose staging view does not go live.
  void abandon();
  /// Commits, ends the isolation, and begins what is left to write.
  void resume_publishing();
  void write_store_batch();
  /// Ends the writes if stores, windows and tables are all done.
  void finish_writes();
  void commit();

  const RepairHost& host_;
  const RepairScope scope_;
  LiveSlice live_;
  RepairLifecycle lifecycle_;
  RepairViews views_;
  StoreRepair stores_;
  ViewPair pair_;
  std::unique_ptr<SliceReplay> replay_;  ///< Null unless a replay is running.
  std::vector<SliceLogPosition> positions_at_start_;
  /// The partitions in which the replay reached a greater watermark than the live reading, which a swap
  /// adopts.
  std::vector<std::pair<std::size_t, EventTime>> raised_watermarks_;
  bool has_handed_windows_ = false;  ///< The shards have the windows that are owed.
  bool has_hurried_tables_ = false;
};

}  // namespace tidegate
