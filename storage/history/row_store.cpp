#include "storage/history/row_store.hpp"

#include <algorithm>

#include "storage/history/frozen_history.hpp"
#include "storage/history/row_check.hpp"
#include "storage/history/row_eraser.hpp"
#include "storage/history/sliced_history.hpp"
#include "storage/history/tiered_history.hpp"

namespace tidegate {

namespace {

std::unique_ptr<History> make_whole_history(const Topology& topology, const RowSet& rows) {
  return rows.layout.sliced ? std::make_unique<SlicedHistory>(topology, rows) : make_history(topology, rows);
}

}  // namespace

RowStore::RowStore(const Topology& topology, std::size_t row_set, std::size_t shard)
    : topology_(topology),
      row_set_(topology.row_sets[row_set]),
      durable_(topology.options.durable),
      forgets_(std::ranges::all_of(
          row_set_.features, [&](std::size_t feature) { return forgets(topology.plan.features[feature]); })),
      history_(make_whole_history(topology, row_set_)),
      journal_(RowJournal::of_shard, shard, row_set_.name),
      shard_(shard),
      size_(row_set_),
      memory_(topology.options.memory, MemoryUse::rows, &row_set_),
      runs_(stream::cold_runs, stream::cold_run, shard, row_set_.name) {}

void RowStore::add(const RowView& row) {
  if (durable_) journal_.add(row);
  pruning([&] { remember(row); });
}

void RowStore::add_all(const RowBatch& rows) {
  if (views_.by_key || row_set_.layout.notifies || !row_set_.layout.matches.empty())
    return rows.for_each([&](const RowView& row) { add(row); });
  if (durable_) journal_.add(rows);
  pruning([&] { history_->add_all(rows, views_.common); });
  sweeps_.count_rows(rows.size(), rows.last_visible());
  note_size(rows.size(), rows.total_bytes());
}

void RowStore::remember(const RowView& row) {
  if (views_.by_key) {
    history_->add(row, views_.by_key(row.key));
  } else {
    history_->add(row, views_.common);
  }
  note(row);
  note_size(1, row.key.size() + row.payload.size() + row.identity.size());
}

void RowStore::note(const RowView& row) {
  sweeps_.count_rows(1, row.stamp.visible);
  if (!row_set_.layout.notifies && row.matches.empty()) return;
  for_each_notification(row, row_set_.layout.notifies, name_,
                        [&](std::string_view name) { notifications_.add(name, row.stamp.time); });
}

void RowStore::set_horizon(EventTime horizon) {
  horizon_ = horizon;
  views_.common = oldest_view(topology_.plan, row_set_, horizon);
}

void RowStore::keep_for_other_reads(std::function<EventTime(std::string_view key)> oldest_read) {
  views_.by_key = [this, oldest_read = std::move(oldest_read)](std::string_view key) {
    const EventTime oldest = oldest_read(key);
    return oldest < horizon_ ? oldest_view(topology_.plan, row_set_, oldest) : views_.common;
  };
}

void RowStore::prune_if_due() {
  make_room();
  is_on_disk_ ? merge_if_due() : journal_.review(live_entries());
  const HistoryShape shape = row_set_.layout.shape;
  // Old versions can go before their row does, but rows that are only aggregated have to leave the window.
  const bool waits_for_expiry = forgets_ && shape == HistoryShape::window;
  // Where a key has many rows, a pass may visit them all.
  const std::size_t pass_cost =
      std::max(history_->keys(), shape == HistoryShape::latest ? 0 : history_->rows() / 2);
  const bool versions_settled =
      sweeps_.due(waits_for_expiry ? views_.common.first - Duration{1} : views_.common.last, pass_cost);
  const bool rows_expired = forgets_ && views_.common.first > swept_through_;
  if (!versions_settled && !rows_expired) return;

  swept_through_ = sweeps_.newest();
  const std::size_t dropped = history_->dropped();
  const std::size_t notifications = notifications_.size();
  history_->prune(views_);
  notifications_.forget_before(horizon_);
  if (history_->dropped() != dropped || notifications_.size() != notifications)
    dropped_before_ = std::max(dropped_before_, horizon_);
  // With nothing left to expire, the next pass waits for new rows.
  if (views_.common.first > swept_through_) swept_through_ = EventTime::max();
}

void RowStore::compact() {
  history_->prune_all(views_);
  notifications_.forget_before(horizon_);
  dropped_before_ = std::max(dropped_before_, horizon_);
  is_on_disk_ ? write_to_disk() : journal_.invalidate();
}

const History& RowStore::slice(std::string_view name) const {
  return row_set_.layout.sliced ? static_cast<const SlicedHistory&>(*history_).slice(name) : *history_;
}

std::unique_ptr<History> RowStore::exchange_slice(std::string_view name, std::unique_ptr<History> with) {
  if (row_set_.layout.sliced) return static_cast<SlicedHistory&>(*history_).replace(name, std::move(with));
  return std::exchange(history_, std::move(with));
}

const History& RowStore::freeze(std::string_view name) {
  auto frozen = std::make_unique<FrozenHistory>(topology_, row_set_, exchange_slice(name, nullptr));
  ++frozen_;
  const History& base = frozen->base();
  exchange_slice(name, std::move(frozen));
  return base;
}

void RowStore::thaw(std::string_view name, PackedRows& later) {
  const std::unique_ptr<History> frozen = exchange_slice(name, nullptr);
  exchange_slice(name, static_cast<FrozenHistory&>(*frozen).thaw(later));
  --frozen_;
}

void RowStore::replace_slice(std::string_view name, SliceReplacement& with, EventTime horizon) {
  if (with.history->dropped() > 0 || !topology_.options.erasures.empty())
    dropped_before_ = std::max(dropped_before_, horizon);
  const std::string mark = std::string(name) + key_separator;
  if (durable_) {
    journal_.add({{.time = dropped_before_, .visible = dropped_before_, .op = Op::horizon}, 0, mark});
    journal_.replace(std::move(with.rows), slice(name).rows(), with.history->rows());
  }
  sweeps_.count_rows(with.history->rows(), sweeps_.newest());
  for (const std::string& key : with.changed)
    with.history->visit_key(hash_text(key), key, [&](const RowView& row) { note(row); });
  if (is_on_disk_) fresh_bytes_ += size_.of(with.history->keys(), with.history->rows());
  are_runs_unsaved_ = true;
  with.history = exchange_slice(name, std::move(with.history));
}

void RowStore::erase(ErasureReport& report) {
  RowEraser eraser(topology_, row_set_);
  if (!eraser.applies()) {
    // The state's file is about to be replaced, and must not stay open with what other row sets have erased.
    return for_each_run([&](std::string_view /*slice*/, std::uint32_t /*first_order*/, const ColdRun& run) {
      run.stream()->move_to(topology_.options.memory->scratch());
    });
  }
  const std::unique_ptr<History> before = std::exchange(history_, make_whole_history(topology_, row_set_));
  if (is_on_disk_) write_to_disk();
  before->save([&](RowView row) {
    const RowEraser::Outcome outcome = eraser.apply(row);
    report.rows += outcome == RowEraser::Outcome::dropped ? 1 : 0;
    report.values += outcome == RowEraser::Outcome::changed ? 1 : 0;
    if (outcome == RowEraser::Outcome::dropped) return;
    history_->add(row, {});
    note_size(1, row.key.size() + row.payload.size());
    make_room_now_and_then();
  });
  history_->finish_adding();
  notifications_.erase_if(
      [&](std::string_view name, EventTime time) { return eraser.is_erased_notification(name, time); });
  is_on_disk_ ? write_to_disk() : journal_.invalidate();
}

void RowStore::empty_slice(std::string_view name) {
  if (row_set_.layout.sliced) return exchange_slice(name, nullptr).reset();
  std::exchange(history_, make_history(topology_, row_set_))->visit_truncations([&](const RowView& row) {
    history_->add(row, views_.common);
  });
}

void RowStore::save_others(const RowVisitor& visit) const {
  visit({{.time = dropped_before_, .visible = dropped_before_, .op = Op::horizon}});
  notifications_.for_each([&](std::string_view name, EventTime time) {
    visit({{.time = time, .visible = time, .op = Op::notification}, 0, name});
  });
}

void RowStore::save(Snapshot& snapshot) {
  if (std::exchange(gaps_unsaved_, false))
    snapshot.push_back(replace_stream(stream::name(RowGaps::stream, shard_, row_set_.name), packed(gaps_)));
  save_runs(snapshot);
  if (is_on_disk_) return journal_.flush(snapshot);
  journal_.flush(snapshot, live_entries(), [&](const RowVisitor& visit) {
    pruning([&] { history_->prune_all(views_); });
    save_others(visit);
    history_->save(visit);
  });
}

void RowStore::restore(const SavedState& saved, const RowVisitor& visit) {
  saved.read(stream::name(RowGaps::stream, shard_, row_set_.name),
             [&](std::string_view block) { gaps_ = unpacked<RowGaps>(block); });
  std::optional<RowGrowth> growth;
  saved.read(stream::name(RowGrowth::stream, 0, row_set_.name),
             [&](std::string_view block) { growth = unpacked<RowGrowth>(block); });
  RowCheck check(topology_, row_set_);
  Bytes spare;
  const auto take = [&](RowView row) {
    if (growth && has_cells(row_set_, row))
      row.payload = gaps_.fill(row.payload, row.stamp.time, row_set_.columns, spare);
    check.check_row(row);
    remember(row);
    if (visit) visit(row);
  };
  const bool has_read_runs = restore_runs(saved, growth.has_value(), [&](const RowView& row) {
    take(row);
    make_room_now_and_then();
  });
  if (is_on_disk_ && !has_read_runs && visit) history_->save(visit);
  // It is read by a copy, since moving rows to disk starts the journal anew.
  RowJournal read = journal_;
  const std::uint64_t writes_before = writes_to_disk_;
  read.restore(saved, [&](const RowView& row) {
    if (row.stamp.op == Op::horizon) {
      dropped_before_ = std::max(dropped_before_, row.stamp.time);
      if (!row.key.empty()) empty_slice(slice_of(row.key, true));
    } else if (row.stamp.op == Op::notification) {
      notifications_.add(row.key, row.stamp.time);
    } else {
      take(row);
      make_room_now_and_then();
    }
  });
  journal_ = std::move(read);
  history_->finish_adding();
  if (growth) add_gaps({dropped_before_ - growth->kept});
  if (growth || has_read_runs || writes_to_disk_ != writes_before)
    is_on_disk_ ? write_to_disk() : journal_.invalidate();
}

}  // namespace tidegate
