// What a checkpoint keeps of a repair. A staging view is not kept, since a replay makes it again.
#include "messages/snapshot.hpp"
#include "runtime/repair/slice_repair.hpp"

#include "base/failure.hpp"
#include "storage/history/row_check.hpp"

namespace tidegate {
namespace {

/// The streams after a source's first come in pairs, one for each slice that has had a repair.
std::string view_stream(const RepairScope& scope, std::size_t number, bool is_verified) {
  return stream::name(repair_stream, 2 * number + (is_verified ? 2 : 1), scope.plan().name);
}

void add_blocks(StreamWrite& write, std::size_t index, const PackedRows& rows) {
  for (const Bytes& block : rows.blocks) write.blocks.push_back(view_block(index, true, block));
}

std::size_t bytes_of(const std::vector<Bytes>& blocks) {
  std::size_t bytes = 0;
  for (const Bytes& block : blocks) bytes += block.size();
  return bytes;
}

}  // namespace

Bytes view_block(std::size_t index, bool is_saved, const Bytes& rows) {
  Bytes block;
  Packer(block).count(index).flag(is_saved).text(rows.view());
  return block;
}

StoredView read_view(const SavedState& saved, const std::string& stream, const RepairScope& scope) {
  const std::size_t features = scope.features.size();
  StoredView view{std::vector<PackedRows>(features), std::vector<PackedRows>(features)};
  saved.read(stream, [&](std::string_view block) {
    Unpacker in(block);
    const std::size_t index = in.count();
    if (index >= features) throw Failure("the state is damaged: a repair has rows of an unknown feature");
    PackedRows& rows = (in.flag() ? view.saved : view.since)[index];
    rows.blocks.emplace_back(in.text());
  });
  for (std::size_t index = 0; index < features; ++index) {
    RowCheck check(scope.plan(), scope.topology.plan.features[scope.features[index]]);
    for (const PackedRows* rows : {&view.saved[index], &view.since[index]})
      rows->for_each([&](const RowView& row) { check.check_row(row); });
  }
  return view;
}

bool SliceRepair::save(Snapshot& snapshot) {
  follow();
  StreamWrite beside{view_stream(scope_, number_, false), false, std::exchange(unsaved_rows_, {})};
  const std::size_t appended = bytes_of(beside.blocks);
  if (std::exchange(beside_unsaved_, false) || appended > rewrite_after_) {
    beside.replace = true;
    beside.blocks.clear();
    for (std::size_t index = 0; !is_isolated() && index < beside_.size(); ++index)
      add_blocks(beside, index, beside_[index].save());
    constexpr std::size_t slack = std::size_t{64} << 10U;
    rewrite_after_ = bytes_of(beside.blocks) + slack;
  } else {
    rewrite_after_ -= appended;
  }
  if (beside.replace || !beside.blocks.empty()) snapshot.push_back(std::move(beside));

  if (std::exchange(verified_unsaved_, false)) {
    StreamWrite& write = snapshot.emplace_back(StreamWrite{view_stream(scope_, number_, true), true});
    for (std::size_t index = 0; verified_.rows && index < verified_.rows->size(); ++index)
      add_blocks(write, index, (*verified_.rows)[index]);
  }
  save_exports(snapshot);
  return std::exchange(record_unsaved_, false);
}

void SliceRepair::save_exports(Snapshot& snapshot) {
  const bool keeps_beside = beside_exports_ && !is_isolated();
  exports_unsaved_ |= live_exports_->take_changed();
  exports_unsaved_ |= keeps_beside && beside_exports_->take_changed();
  if (!std::exchange(exports_unsaved_, false)) return;
  const SavedExports exports{live_exports_->exports(),
                             keeps_beside ? beside_exports_->exports() : SliceExports{}};
  snapshot.push_back(exports.write(scope_.plan().name, number_));
  if (std::exchange(export_records_unsaved_, false))
    snapshot.push_back(exports.write_records(scope_.plan().name, number_));
}

void SliceRepair::restore_exports(const SavedState& saved, bool keeps_beside) {
  SavedExports exports = read_exports(saved, scope_.plan().name, number_, record_);
  exports.read_records(saved, scope_.plan().name, number_);
  // The checkpoint that first holds a rebuilt feature's progress holds the exports' rows too.
  std::vector<std::size_t> rebuilt;
  for (std::size_t index = 0; index < scope_.features.size(); ++index) {
    bool has_progress = false;
    saved.read(stream::name(stream::progress, 0, host_.topology.plan.features[scope_.features[index]].name),
               [&](std::string_view /*block*/) { has_progress = true; });
    if (!has_progress) rebuilt.push_back(index);
  }
  if (rebuilt.size() == scope_.features.size()) exports.live.has_unkept_export = false;
  export_records_unsaved_ = !keeps_beside && !exports.standby.exports.empty();
  if (keeps_beside) beside_exports_ = std::make_shared<ExportFilter>(scope_, std::move(exports.standby));
  set_live_exports(std::make_shared<ExportFilter>(scope_, std::move(exports.live), std::move(rebuilt)));
}

void SliceRepair::restore(RepairRecord record, const SavedState& saved, bool keeps_views) {
  if (record.report.state > RepairState::failed)
    throw Failure("the state is damaged: a repair has an unknown state");
  record_ = std::move(record);
  RepairReport& report = record_.report;
  const std::size_t features = scope_.features.size();
  const bool owes_store = is_isolated() || report.writing_store;
  const bool has_view = state() == RepairState::swapped || state() == RepairState::rolled_back;
  lost_track_ = owes_store;
  restore_exports(saved, keeps_views && has_view);
  if (!keeps_views) {
    if (is_isolated() || has_view) report.state = RepairState::discarded;
    record_.verified.clear();
    record_unsaved_ = beside_unsaved_ = verified_unsaved_ = true;
  } else if (has_view) {
    const StoredView view = read_view(saved, view_stream(scope_, number_, false), scope_);
    for (std::size_t index = 0; index < features; ++index) {
      beside_.push_back(scope_.blank_view(scope_.features[index]));
      beside_.back().add_saved(view.saved[index]);
      beside_.back().add_all(view.since[index]);
    }
    live_.set_tap(true);
  }
  if (!record_.verified.empty()) {
    StoredView view = read_view(saved, view_stream(scope_, number_, true), scope_);
    verified_ = {record_.verified, std::make_shared<const std::vector<PackedRows>>(std::move(view.saved))};
  }
  if (is_isolated()) {
    report = {.source = report.source, .slice = report.slice, .state = RepairState::replaying};
    live_.isolate(true);
    live_.hold_watermark_records(true);
  } else if (owes_store) {
    start_store_writes();
  }
}

}  // namespace tidegate
