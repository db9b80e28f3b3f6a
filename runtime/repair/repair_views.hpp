#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/repair/export_filter.hpp"
#include "runtime/repair/repair_record.hpp"
#include "runtime/repair/view_stream.hpp"

namespace tidegate {

/// The data that a repair holds outside the gate, and the rules for what a checkpoint saves of it. It does no
/// I/O, and only the driving thread uses it.
///
/// - The *standby* view is the one that is not live. Before a swap it is the staging view, which is never
///   saved, because a replay builds it again. After a swap or a rollback it is the view that was replaced.
/// - The *verified* rows are the slice as the last swap left it. The next replay of the log starts from them.
/// - The live view and the standby view each have the list of exports that they were built from.
///
/// An `index` is a row set's index in the scope.
class RepairViews {
 public:
  /// Makes `with` the live view of one row set, and returns the saved rows of the view that it replaces.
  using ReplaceLive = std::function<PackedRows(std::size_t index, SliceView with)>;

  /// The scope must outlive this object. `slice_number` is the slice's index among its source's repairs, and
  /// names its streams.
  RepairViews(const RepairScope& scope, std::size_t slice_number);

  /// Has one element for each row set, or is empty if there is no standby view.
  const std::vector<SliceView>& standby() const { return standby_; }
  /// Null unless there has been a swap that still stands.
  const std::shared_ptr<const std::vector<PackedRows>>& verified_rows() const { return verified_rows_; }
  const SliceExports& live_exports() const { return live_exports_->exports(); }
  /// The filter that the source's rows must pass on their way to the live view. Null if that has no exports.
  std::shared_ptr<RowFilter> live_filter() const;

  /// Takes a replay's result as the staging view.
  void stage(std::vector<SliceView> view, SliceExports exports);
  /// Adds the deletes that only the live table stage remembers, so that an old export cannot bring back a row
  /// that was deleted long ago.
  void add_later_deletes(std::size_t index, const RowTable& live);
  /// Adds rows that the log has delivered to the standby view, except those that one of its exports already
  /// gave. The view will not be read before `horizon`.
  void add_to_standby(std::size_t index, PackedRows rows, EventTime horizon);
  /// Makes the staging view live, and keeps its rows as the verified ones.
  void swap(const ReplaceLive& replace_live);
  /// Makes the replaced view live again, and forgets the verified rows.
  void roll_back(const ReplaceLive& replace_live);
  void drop_standby();

  /// Adds the streams that have changed since the last call.
  void save(Snapshot& snapshot);
  /// `record` is the repair's record as the checkpoint holds it. Without `same_features`, the saved rows do
  /// not fit today's features, so only the live view's exports are restored. Throws a Failure if the state is
  /// damaged.
  void restore(const RepairRecord& record, const SavedState& saved, bool same_features);

 private:
  void exchange(const ReplaceLive& replace_live);
  void save_exports(Snapshot& snapshot);
  void restore_exports(const RepairRecord& record, const SavedState& saved, bool keeps_standby);

  const RepairScope& scope_;
  std::size_t slice_number_;
  std::vector<SliceView> standby_;
  bool is_staging_ = false;  ///< The standby view is a staging view.
  std::shared_ptr<const std::vector<PackedRows>> verified_rows_;
  std::shared_ptr<ExportFilter> live_exports_;
  std::shared_ptr<ExportFilter> standby_exports_;  ///< Null if there is no standby view.

  // What the next checkpoint has to write.
  ViewStream standby_stream_;
  bool verified_unsaved_ = false;
  bool exports_unsaved_ = true;
  bool export_records_unsaved_ = false;
};

}  // namespace tidegate
