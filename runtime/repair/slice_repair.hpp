#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/repair/lifecycle.hpp"
#include "runtime/repair/live_slice.hpp"
#include "runtime/repair/repair_views.hpp"
#include "runtime/repair/slice_replay.hpp"
#include "runtime/repair/store_repair.hpp"

namespace tidegate {

/// Carries out the repair of one slice on the running node. It only puts the work in order: `RepairLifecycle`
/// decides which steps are allowed, `SliceReplay` builds the staging view, `RepairViews` holds and saves the
/// views, and `StoreRepair` updates the stores.
///
/// Each step changes memory, then commits a checkpoint, and only after that is anything published. A step
/// that throws RepairRefused has left the views as they were. Only the driving thread uses this class.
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
  bool is_isolated() const { return lifecycle_.is_isolated(); }

  // The steps of `tidegate repair`.
  void start(const RepairRequest& request);
  std::vector<KeyComparison> compare(const std::vector<std::string>& key);
  void swap(const RepairAllowance& allow);
  void rollback();
  void discard();

  // For a task of a cluster, which repairs its own keys.
  /// Compares the views again.
  void check(const RepairAllowance& allow = {});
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
  EventTime published() const { return lifecycle_.published(live_.watermark()); }
  /// Throws RepairRefused if a feature has published its last change, so that no correction can follow.
  void require_open_feeds() const;
  SliceReplay::Job plan_job(const RepairRequest& request, std::string& description) const;
  void isolate_publisher();

  void launch_replay(SliceReplay::Job job);
  void restart_replay();
  void finish_replay();
  void stage(SliceReplay::Result result);
  /// Gives the standby view the rows that the log has delivered since the last call.
  void catch_up_standby();
  /// Compares the staging view with the live one. `replayed` has the last report of each feature.
  std::vector<FeatureReport> compare_features(std::vector<FeatureReport> replayed) const;
  PackedRows replace_live(std::size_t index, SliceView with);
  void drop_standby();

  /// Ends an isolated repair whose staging view does not go live.
  void abandon();
  /// Ends the isolation, begins the store writes, and commits.
  void resume_publishing();
  void begin_store_writes();
  void write_store_batch();
  void commit();

  const RepairHost& host_;
  const RepairScope scope_;
  LiveSlice live_;
  RepairLifecycle lifecycle_;
  RepairViews views_;
  StoreRepair stores_;
  std::unique_ptr<SliceReplay> replay_;  ///< Null unless a replay is running.
  std::vector<SliceLogPosition> positions_at_start_;
  /// The partitions in which the replay reached a greater watermark than the live reading, which a swap
  /// adopts.
  std::vector<std::pair<std::size_t, EventTime>> raised_watermarks_;
  std::vector<std::vector<std::string>> duplicate_keys_;  ///< For each feature of the staging view.
  ArrivalTime catch_up_due_;
};

}  // namespace tidegate
