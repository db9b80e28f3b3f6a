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

void RepairViews::stage(std::vector<SliceView> view, std::shared_ptr<ExportFilter> exports) {
  standby_ = std::move(view);
  standby_exports_ = std::move(exports);
  is_staging_ = true;
}

void RepairViews::add_later_deletes(std::size_t index, const RowTable& live,
                                    std::span<const std::string> rows, TimeSpan replaces) {
  PackedRows deletes;
  live.for_each_later_delete(*standby_[index].table(), rows, [&](const RowView& row) {
    if (!replaces.contains(row.stamp.time)) deletes.add(row);
  });
  standby_[index].add_all(deletes);
}

void RepairViews::add_to_standby(std::size_t index, PackedRows rows, EventTime horizon) {
  rows = standby_exports_->without_repeats(index, std::move(rows));
  if (!is_staging_ && scope_.topology.options.durable) standby_stream_.append(index, rows);
  if (waiting_) return (*waiting_)[index].add_all(std::move(rows));
  standby_[index].set_horizon(horizon);
  standby_[index].add_all(rows);
}

std::vector<PackedRows> RepairViews::take_back(std::optional<std::vector<Bytes>> copy) {
  std::vector<PackedRows> rows = std::exchange(waiting_, std::nullopt).value_or(std::vector<PackedRows>());
  const bool has_copy = copy.has_value();
  if (copy) standby_stream_.replace(std::move(*copy));
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (has_copy) standby_stream_.append(index, rows[index]);
    rows[index] = standby_[index].add_and_list(rows[index]);
  }
  return rows;
}

std::vector<Bytes> RepairViews::copy_standby() const {
  std::vector<Bytes> blocks;
  for (std::size_t index = 0; index < standby_.size(); ++index)
    add_view_blocks(blocks, index, true, standby_[index].save());
  return blocks;
}

RepairViews::Exchange RepairViews::prepare_exchange(std::vector<SliceView> replaced,
                                                    const std::vector<PackedRows>& rows,
                                                    bool verifies) const {
  Exchange prepared{std::move(replaced)};
  std::vector<PackedRows> verified;
  for (std::size_t index = 0; verifies && index < standby_.size(); ++index)
    verified.push_back(standby_[index].save());
  if (scope_.topology.options.durable) {
    prepared.replaced_blocks = write_view("", rows).blocks;
    prepared.writes.push_back(write_view(verified_stream_name(scope_, slice_number_), verified));
    prepared.writes.push_back(
        SavedExports{standby_exports_->records(), live_exports_->records()}.write_records(scope_.plan().name,
                                                                                          slice_number_));
  }
  if (verifies) prepared.verified = std::make_shared<const std::vector<PackedRows>>(std::move(verified));
  return prepared;
}

std::vector<SliceView> RepairViews::exchange(Exchange prepared, const std::vector<PackedRows>& later) {
  standby_stream_.replace(std::move(prepared.replaced_blocks));
  for (std::size_t index = 0; index < later.size(); ++index) {
    prepared.replaced[index].add_saved(later[index]);
    if (scope_.topology.options.durable) standby_stream_.append(index, later[index], /*is_saved=*/true);
  }
  verified_rows_ = std::move(prepared.verified);
  std::ranges::move(prepared.writes, std::back_inserter(prepared_));
  std::swap(live_exports_, standby_exports_);
  is_staging_ = false;
  exports_unsaved_ = true;
  return std::exchange(standby_, std::move(prepared.replaced));
}

std::shared_ptr<const std::vector<ExportRecord>> RepairViews::last_standby_export() const {
  return standby_exports_ && !standby_exports_->exports().exports.empty()
             ? standby_exports_->exports().exports.back().records
             : nullptr;
}

Snapshot RepairViews::prepare_drop() const {
  Snapshot writes;
  if (standby_exports_ && !is_staging_ && scope_.topology.options.durable)
    writes.push_back(
        SavedExports{live_exports_->records(), {}}.write_records(scope_.plan().name, slice_number_));
  return writes;
}

std::vector<SliceView> RepairViews::drop_standby(Snapshot prepared) {
  std::ranges::move(prepared, std::back_inserter(prepared_));
  is_staging_ = false;
  standby_stream_.replace({});
  if (std::exchange(standby_exports_, nullptr)) exports_unsaved_ = true;
  return std::exchange(standby_, {});
}

void RepairViews::save(Snapshot& snapshot) {
  standby_stream_.save(snapshot);
  std::ranges::move(std::exchange(prepared_, {}), std::back_inserter(snapshot));
  save_exports(snapshot);
}

void RepairViews::save_exports(Snapshot& snapshot) {
  const bool saves_standby = standby_exports_ && !is_staging_;
  exports_unsaved_ |= live_exports_->take_changed();
  exports_unsaved_ |= saves_standby && standby_exports_->take_changed();
  if (!std::exchange(exports_unsaved_, false)) return;
  const SavedExports exports{live_exports(), saves_standby ? standby_exports_->exports() : SliceExports{}};
  snapshot.push_back(exports.write(scope_.plan().name, slice_number_));
}

void RepairViews::restore(const RepairRecord& record, const SavedState& saved, bool same_features) {
  const bool keeps_standby = same_features && keeps_replaced_view(record.report.state);
  restore_exports(record, saved, keeps_standby);
  if (!same_features) {
    standby_stream_.replace({});
    prepared_.push_back({verified_stream_name(scope_, slice_number_), true});
    return;
  }
  if (keeps_standby) {
    const StoredView stored = read_view(saved, standby_stream_.name(), scope_);
    const auto size_of = [](const std::vector<PackedRows>& row_sets) {
      std::size_t bytes = 0;
      for (const PackedRows& rows : row_sets) {
        for (const Bytes& block : rows.blocks()) bytes += block.size();
      }
      return bytes;
    };
    standby_stream_.resume(size_of(stored.saved), size_of(stored.since));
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
  if (!keeps_standby && !exports.standby.exports.empty())
    prepared_.push_back(SavedExports{exports.live, {}}.write_records(scope_.plan().name, slice_number_));
  if (keeps_standby) standby_exports_ = std::make_shared<ExportFilter>(scope_, std::move(exports.standby));
  live_exports_ = std::make_shared<ExportFilter>(scope_, std::move(exports.live), std::move(rebuilt));
}

}  // namespace tidegate
