#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/repair/live_slice.hpp"
#include "runtime/repair/repair_views.hpp"
#include "runtime/repair/slice_replay.hpp"
#include "runtime/repair/span_tables.hpp"
#include "runtime/repair/store_repair.hpp"

namespace tidegate {

/// Does the work that takes both a slice's live view and its standby view: it gives the second the rows that
/// the first gets, compares them, and exchanges them. Only the driving thread uses it. What grows with the
/// slice is done beside the node, on a copy of the live view.
class ViewPair {
 public:
  /// What the histories of the two views were given during such work, by row set.
  struct LaterRows {
    std::vector<PackedRows> live, standby;
  };
  /// All that has to be ready before the views are exchanged.
  struct Exchange {
    RepairViews::Exchange views;
    std::vector<RowSetExchange> row_sets;
    LandedExport landed;
    LaterRows later;
    std::vector<SliceView> spent;
  };

  /// The references must outlive this object. `request` must always be the one that started the present
  /// repair.
  ViewPair(const RepairHost& host, const LiveSlice& live, RepairViews& views, StoreRepair& stores,
           const RepairRequest& request)
      : host_(host), scope_(live.scope()), live_(live), views_(views), stores_(stores), request_(request) {}

  /// Takes a replay's views as the standby view, and brings that up to date. Returns the reports of the
  /// features, as `compare` does. It takes only the views, the exports, the reports and the duplicate keys
  /// out of `result`.
  std::vector<FeatureReport> stage(SliceReplay::Result& result);
  /// Restores the views as `RepairViews::restore` does, and connects them to the gate.
  void restore(const RepairRecord& record, const SavedState& saved, bool same_features);
  /// `prepared` is what `RepairViews::prepare_drop` gave. Returns the view, which takes a while to free.
  std::vector<SliceView> drop_standby(Snapshot prepared = {});

  /// Gives the standby view the rows that the log has delivered since the last call.
  void catch_up();
  /// Does so once a second, and copies the view for the next checkpoint when its stream wants that.
  void step(ArrivalTime now);

  /// Returns the reports of the features, brought up to date.
  std::vector<FeatureReport> compare(std::vector<FeatureReport> reports);
  /// The same after a restart, when a cluster's table stages must also learn again which rows differ.
  void compare_restored(const std::vector<FeatureReport>& reports);
  /// The keys that differed in the last comparison. After a restart it is unset until there has been one.
  const std::optional<std::vector<KeyComparison>>& differences() const { return differences_; }

  /// Changes neither view. It brings `reports` up to date, as `compare` does.
  Exchange prepare_exchange(std::vector<FeatureReport>& reports, bool is_swap);
  /// Call it before the node takes another turn. `prepared` is left with what takes a while to free.
  void exchange(Exchange& prepared);

 private:
  /// The live view at one instant. Each member has one element for each row set.
  struct LiveCopy {
    std::vector<PackedRows> rows;
    std::vector<SliceView> view;
    std::vector<EventTime> horizons;
  };

  /// Does `work` beside the node, while the standby view stays at the instant of the copy.
  LaterRows with_live_copy(const std::function<void(LiveCopy&)>& work);
  /// Brings the reports of the features up to date, and returns the keys that differ.
  std::vector<KeyComparison> compare_with(const LiveCopy& copy, std::vector<FeatureReport>& reports) const;
  std::vector<std::vector<std::string>> differing_table_rows();

  const RepairHost& host_;
  const RepairScope& scope_;
  const LiveSlice& live_;
  RepairViews& views_;
  StoreRepair& stores_;
  const RepairRequest& request_;
  std::vector<std::vector<std::string>> duplicate_keys_;  ///< For each feature of the staging view.
  std::optional<std::vector<KeyComparison>> differences_;
  ArrivalTime catch_up_due_;
};

}  // namespace tidegate
