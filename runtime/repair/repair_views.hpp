#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/repair/export_filter.hpp"
#include "runtime/repair/repair_record.hpp"
#include "runtime/repair/view_stream.hpp"

namespace tidegate {

/// The data that a repair holds outside the gate, and the rules for what a checkpoint saves of it. It does no
/// I/O. The driving thread uses it, but for the work that grows with the slice, which is for any thread while
/// it is lent.
///
/// - The *standby* view is the one that is not live. Before a swap it is the staging view, which is never
///   saved, because a replay builds it again. After a swap or a rollback it is the view that was replaced.
/// - The *verified* rows are the slice as the last swap left it. The next replay of the log starts from them.
/// - The live view and the standby view each have the list of exports that they were built from.
///
/// An `index` is a row set's index in the scope.
class RepairViews {
 public:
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
  void stage(std::vector<SliceView> view, std::shared_ptr<ExportFilter> exports);
  /// Adds the deletes that only the live table stage remembers, so that an old export cannot bring back a row
  /// that was deleted long ago. It looks at these `rows`, and leaves out the times that the export
  /// `replaces`.
  void add_later_deletes(std::size_t index, const RowTable& live, std::span<const std::string> rows,
                         TimeSpan replaces);
  /// Adds rows that the log has delivered to the standby view, except those that one of its exports already
  /// gave. The view will not be read before `horizon`.
  void add_to_standby(std::size_t index, PackedRows rows, EventTime horizon);

  /// Until `take_back`, the standby view stays as it is. Its new rows wait, but are saved.
  void lend() { waiting_.emplace(standby_.size()); }
  /// `copy` is what `copy_standby` gave meanwhile, if it was called. Returns the rows that the histories have
  /// now been given.
  std::vector<PackedRows> take_back(std::optional<std::vector<Bytes>> copy = std::nullopt);
  bool wants_copy() const { return standby_stream_.wants_copy(); }
  std::vector<Bytes> copy_standby() const;

  struct Exchange {
    std::vector<SliceView> replaced;
    std::vector<Bytes> replaced_blocks;
    std::shared_ptr<const std::vector<PackedRows>> verified;
    Snapshot writes;
  };
  /// `replaced` is a copy of the live view, made from `rows`. With `verifies`, the standby view's rows become
  /// the verified ones. Otherwise there are none.
  Exchange prepare_exchange(std::vector<SliceView> replaced, const std::vector<PackedRows>& rows,
                            bool verifies) const;
  /// Makes that copy the standby view, with the rows that the live one got `later`, and returns the view that
  /// is to be live.
  std::vector<SliceView> exchange(Exchange prepared, const std::vector<PackedRows>& later);
  /// Null unless there is a standby view that was built from an export.
  std::shared_ptr<const std::vector<ExportRecord>> last_standby_export() const;

  /// Returns the writes that `drop_standby` takes. Any thread may call it.
  Snapshot prepare_drop() const;
  /// Returns the view, which takes a while to free.
  std::vector<SliceView> drop_standby(Snapshot prepared = {});

  /// Adds the streams that have changed since the last call.
  void save(Snapshot& snapshot);
  /// `record` is the repair's record as the checkpoint holds it. Without `same_features`, the saved rows do
  /// not fit today's features, so only the live view's exports are restored. Throws a Failure if the state is
  /// damaged.
  void restore(const RepairRecord& record, const SavedState& saved, bool same_features);

 private:
  void save_exports(Snapshot& snapshot);
  void restore_exports(const RepairRecord& record, const SavedState& saved, bool keeps_standby);

  const RepairScope& scope_;
  std::size_t slice_number_;
  std::vector<SliceView> standby_;
  std::optional<std::vector<PackedRows>> waiting_;  ///< Set while it is lent.
  bool is_staging_ = false;                         ///< The standby view is a staging view.
  std::shared_ptr<const std::vector<PackedRows>> verified_rows_;
  std::shared_ptr<ExportFilter> live_exports_;
  std::shared_ptr<ExportFilter> standby_exports_;  ///< Null if there is no standby view.

  // What the next checkpoint has to write.
  ViewStream standby_stream_;
  Snapshot prepared_;
  bool exports_unsaved_ = true;
};

}  // namespace tidegate
