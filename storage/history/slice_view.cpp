#include "storage/history/slice_view.hpp"

namespace tidegate {

SliceView::SliceView(const Topology& live, const Topology& detached, std::size_t row_set)
    : live_(&live), row_set_(&live.row_sets[row_set]), shards_(live.options.shards) {
  for (auto& shard : shards_) shard = make_history(live, *row_set_);
  if (row_set_->layout.has_table_stage) table_ = std::make_unique<RowTable>(detached, row_set);
}

void SliceView::add(const RowView& row) {
  if (row.stamp.op == Op::truncate) {
    // Every shard has a copy to pass on.
    if (!truncations_.emplace(row.stamp.partition, row.stamp.position).second) return;
    for (const auto& shard : shards_) shard->add(row, oldest_);
    if (listed_ != nullptr) listed_->add(row);
  } else if (table_) {
    unrouted_.add(row);
    constexpr std::size_t max_unrouted = 4096;
    if (unrouted_.size() == max_unrouted) finish_adding();
  } else {
    add_to_history(row);
  }
}

void SliceView::add_to_history(const RowView& row) {
  if (!live_->has_key(row.hash)) return;
  shards_[shard_of(row.hash, shards_.size())]->add(row, oldest_);
  ++unswept_rows_;
  if (listed_ != nullptr) listed_->add(row);
}

void SliceView::finish_adding() {
  if (!unrouted_.empty()) {
    Progress progress;
    progress.watermarks.advance_all(horizon_);
    unrouted_.progress = std::make_shared<const Progress>(std::move(progress));
    unrouted_.horizon = horizon_;
    for (const RowBatch& batch : table_->route(std::exchange(unrouted_, {}))) {
      batch.for_each([&](const RowView& row) { add_to_history(row); });
    }
  }
  for (const auto& shard : shards_) shard->finish_adding();
  prune_if_due();
}

void SliceView::prune_if_due() {
  // Equal rows may be paired off only behind a watermark, and a view has none.
  if (horizon_ == EventTime::min() || is_keyless_changelog(live_->plan.sources[row_set_->source])) return;
  std::size_t rows = 0;
  for (const auto& shard : shards_) rows += shard->rows();
  // The new rows pay for the pass.
  if (2 * unswept_rows_ <= rows) return;
  unswept_rows_ = 0;
  for (const auto& shard : shards_) shard->prune({oldest_});
}

void SliceView::add_all(const PackedRows& rows) {
  // These have been through the table stage of another task.
  if (table_ && !live_->runs_shard(live_->task_of_table_stage(row_set_->features.front())))
    return add_saved(rows);
  rows.for_each([&](const RowView& row) { add(row); });
  finish_adding();
}

PackedRows SliceView::add_and_list(const PackedRows& rows) {
  PackedRows given;
  listed_ = &given;
  add_all(rows);
  listed_ = nullptr;
  return given;
}

void SliceView::add_saved(const PackedRows& rows) {
  if (!table_) return add_all(rows);
  // A version is saved for every key that its row has had. The table must hear it from its owner first.
  rows.for_each([&](const RowView& row) {
    if (is_standing(row.stamp)) add(row);
  });
  rows.for_each([&](const RowView& row) {
    if (is_standing(row.stamp)) return;
    if (row.stamp.op != Op::truncate) add_to_history(row);
    add(row);
  });
  finish_adding();
}

PackedRows SliceView::save() const {
  PackedRows rows;
  for (const auto& shard : shards_) shard->save([&](const RowView& row) { rows.add(row); });
  if (table_) table_->add_versions_of_other_tasks(*live_, std::nullopt, rows);
  return rows;
}

}  // namespace tidegate
