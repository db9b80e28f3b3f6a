#include "runtime/repair/repair_views.hpp"

#include <utility>

namespace tidegate {
namespace {

// A source's repair stream 0 holds its records. Two more follow for each slice that has had a repair.
std::string standby_stream_name(const RepairScope& scope, std::size_t slice_number) {
  return stream::name(repair_stream, 2 * slice_number + 1, scope.plan().name);
}

std::string verified_stream_name(const RepairScope& scope, std::size_t slice_number) {
  return stream::name(repair_stream, 2 * slice_number + 2, scope.plan().name);
}

}  // namespace

RepairViews::RepairViews(const RepairScope& scope, std::size_t slice_number)
    : scope_(scope),
      slice_number_(slice_number),
      live_exports_(std::make_shared<ExportFilter>(scope, SliceExports{})),
      standby_stream_(standby_stream_name(scope, slice_number)) {}

std::shared_ptr<RowFilter> RepairViews::live_filter() const {
  return live_exports().exports.empty() ? nullptr : live_exports_;
}

void RepairViews::stage(std::vector<SliceView> view, SliceExports exports) {
  standby_ = std::move(view);
  standby_exports_ = std::make_shared<ExportFilter>(scope_, std::move(exports));
  is_staging_ = true;
}

void RepairViews::add_later_deletes(std::size_t index, const RowTable& live) {
  PackedRows deletes;
  live.for_each_later_delete(*standby_[index].table(), [&](const RowView& row) { deletes.add(row); });
  standby_[index].add_all(deletes);
}

void RepairViews::add_to_standby(std::size_t index, PackedRows rows, EventTime horizon) {
  rows = standby_exports_->without_repeats(index, std::move(rows));
  standby_[index].set_horizon(horizon);
  standby_[index].add_all(rows);
  if (!is_staging_ && scope_.topology.options.durable) standby_stream_.append(index, rows);
}

void RepairViews::swap(const ReplaceLive& replace_live) {
  // In a cluster, each replay reads the log from its start.
  if (scope_.topology.options.task) return roll_back(replace_live);
  auto rows = std::make_shared<std::vector<PackedRows>>();
  rows->reserve(standby_.size());
  for (const SliceView& view : standby_) rows->push_back(view.save());
  exchange(replace_live);
  verified_rows_ = std::move(rows);
}

void RepairViews::roll_back(const ReplaceLive& replace_live) {
  exchange(replace_live);
  verified_rows_ = nullptr;
}

void RepairViews::exchange(const ReplaceLive& replace_live) {
  for (std::size_t index = 0; index < standby_.size(); ++index) {
    SliceView incoming = std::exchange(standby_[index], scope_.blank_view(index));
    standby_[index].add_saved(replace_live(index, std::move(incoming)));
  }
  std::swap(live_exports_, standby_exports_);
  is_staging_ = false;
  standby_stream_.invalidate();
  verified_unsaved_ = exports_unsaved_ = export_records_unsaved_ = true;
}

void RepairViews::drop_standby() {
  standby_.clear();
  is_staging_ = false;
  standby_stream_.invalidate();
  if (std::exchange(standby_exports_, nullptr)) exports_unsaved_ = export_records_unsaved_ = true;
}

void RepairViews::save(Snapshot& snapshot) {
  standby_stream_.save(is_staging_ ? std::span<const SliceView>() : standby(), snapshot);
  if (std::exchange(verified_unsaved_, false)) {
    snapshot.push_back(write_view(verified_stream_name(scope_, slice_number_),
                                  verified_rows_ ? *verified_rows_ : std::span<const PackedRows>()));
  }
  save_exports(snapshot);
}

void RepairViews::save_exports(Snapshot& snapshot) {
  const bool saves_standby = standby_exports_ && !is_staging_;
  exports_unsaved_ |= live_exports_->take_changed();
  exports_unsaved_ |= saves_standby && standby_exports_->take_changed();
  if (!std::exchange(exports_unsaved_, false)) return;
  const SavedExports exports{live_exports(), saves_standby ? standby_exports_->exports() : SliceExports{}};
  snapshot.push_back(exports.write(scope_.plan().name, slice_number_));
  if (std::exchange(export_records_unsaved_, false))
    snapshot.push_back(exports.write_records(scope_.plan().name, slice_number_));
}

void RepairViews::restore(const RepairRecord& record, const SavedState& saved, bool same_features) {
  const bool keeps_standby = same_features && keeps_replaced_view(record.report.state);
  restore_exports(record, saved, keeps_standby);
  if (!same_features) {
    standby_stream_.invalidate();
    verified_unsaved_ = true;
    return;
  }
  if (keeps_standby) {
    const StoredView stored = read_view(saved, standby_stream_.name(), scope_);
    for (std::size_t index = 0; index < scope_.row_sets.size(); ++index) {
      SliceView& view = standby_.emplace_back(scope_.blank_view(index));
      view.add_saved(stored.saved[index]);
      view.add_all(stored.since[index]);
    }
  }
  if (record.verified.empty()) return;
  StoredView verified = read_view(saved, verified_stream_name(scope_, slice_number_), scope_);
  verified_rows_ = std::make_shared<const std::vector<PackedRows>>(std::move(verified.saved));
}

void RepairViews::restore_exports(const RepairRecord& record, const SavedState& saved, bool keeps_standby) {
  SavedExports exports = read_exports(saved, scope_.plan().name, slice_number_, record);
  exports.read_records(saved, scope_.plan().name, slice_number_);
  // A row set without saved progress is being rebuilt, and still needs the exports' rows. The checkpoint that
  // first holds its progress holds those rows too.
  std::vector<std::size_t> rebuilt;
  for (std::size_t index = 0; index < scope_.row_sets.size(); ++index) {
    bool has_progress = false;
    saved.read(stream::name(stream::progress, 0, scope_.rows(index).name),
               [&](std::string_view /*block*/) { has_progress = true; });
    if (!has_progress) rebuilt.push_back(index);
  }
  if (rebuilt.size() == scope_.row_sets.size()) exports.live.has_unkept_export = false;
  export_records_unsaved_ = !keeps_standby && !exports.standby.exports.empty();
  if (keeps_standby) standby_exports_ = std::make_shared<ExportFilter>(scope_, std::move(exports.standby));
  live_exports_ = std::make_shared<ExportFilter>(scope_, std::move(exports.live), std::move(rebuilt));
}

}  // namespace tidegate
