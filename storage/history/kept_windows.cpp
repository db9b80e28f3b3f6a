#include "storage/history/kept_windows.hpp"

#include <algorithm>

#include "storage/history/aggregate_read.hpp"

namespace tidegate {
namespace {

TieOrder tie_order_of(const Plan& plan, const RowSet& rows) {
  for (const TriggerPlan& trigger : plan.triggers) {
    for (const NeedPlan& need : trigger.needs) {
      if (need.upto != Upto::instant && std::ranges::count(rows.features, need.feature) > 0)
        return TieOrder::by_log;
    }
  }
  return TieOrder::any;
}

}  // namespace

KeptWindows::KeptWindows(const Topology& topology, const RowSet& rows)
    : History(topology, rows),
      folding_(folding_plans(topology.plan, rows)),
      keeps_all_rows_(std::ranges::any_of(folding_, &AccumulatorPlan::has_every_number)),
      keeps_revisions_(std::ranges::count(rows.columns, ColumnUse::value, &RowColumn::use) > 0),
      ties_(tie_order_of(topology.plan, rows)),
      folds_(std::ranges::any_of(
          rows.features, [&](std::size_t feature) { return !forgets(topology.plan.features[feature]); })) {}

void KeptWindows::add_all(const RowBatch& rows, const View& horizon) {
  if (!rows.is_plain() || has_timelines_ || ties_ != TieOrder::any) return History::add_all(rows, horizon);
  const std::size_t cells = row_set().columns.size();
  Buffer<std::uint64_t> words(WindowBlock::fixed_words + cells);
  rows.for_each([&](const RowView& row) __attribute__((always_inline)) {
    if (!WindowBlock::make_words(row.stamp, row.payload, words.data())) return add(row, horizon);
    WindowBlock& block =
        table_.find_or_add(row.hash, row.key, [&] { return WindowBlock(row.key, cells, 0, pool_); });
    count_added();
    if (!block.has_room(0)) make_room(block, 0, horizon);
    note_added(block, block.add(words.data()));
  });
}

void KeptWindows::add(const RowView& row, const View& horizon) {
  const bool is_on_time = row.stamp.op != Op::folded && row.stamp.visible <= row.stamp.time;
  const Stamp kept = kept_of(row.stamp);
  const std::size_t heap_bytes = is_on_time ? WindowBlock::heap_needed(kept, row.payload) : 0;
  WindowBlock& block = table_.find_or_add(
      row.hash, row.key, [&] { return WindowBlock(row.key, row_set().columns.size(), heap_bytes, pool_); });
  if (row.stamp.op == Op::folded) {
    Unpacker in(row.payload);
    return folded_of(block).unpack(in);
  }
  count_added();
  if (is_on_time) {
    add_on_time(block, kept, row.payload, heap_bytes, horizon);
  } else {
    overflow_of(block).late.add(row.stamp, row.payload);
  }
  if (Overflow* overflow = find_overflow(block); overflow != nullptr && overflow->timelines)
    overflow->timelines->add(row.stamp, row.payload);
}

void KeptWindows::prune(const Horizon& horizons) {
  View horizon = horizons.common;
  table_.erase_if([&](std::uint64_t /*hash*/, WindowBlock& block) {
    if (horizons.by_key) horizon = horizons.by_key(block.key());
    if (Overflow* overflow = find_overflow(block)) settle_late(block, *overflow, horizon);
    drop_old(block, horizon);
    if (block.shrink(pool_)) forget_ranges(block, 0);
    const Overflow* overflow = find_overflow(block);
    if (overflow != nullptr && block.size() < min_indexed_rows && overflow->late.empty() && !overflow->folded)
      overflows_.take(std::exchange(block.overflow(), 0) - 1);
    if (block.size() > 0 || block.overflow() != 0) return false;
    block.give_to(pool_);
    return true;
  });
}

Stamp KeptWindows::newest(std::uint64_t hash, std::string_view key) const {
  const WindowBlock* block = table_.find(hash, key);
  if (block == nullptr) return {};
  EventTime time;
  for (std::size_t row = std::max(block->first() + 1, block->sorted_end()) - 1; row < block->end(); ++row)
    time = std::max(time, block->time(row));
  const Overflow* overflow = find_overflow(*block);
  if (overflow == nullptr) return {time};
  if (overflow->folded) time = std::max(time, overflow->folded->newest);
  overflow->late.for_each([&](const Version& row) { time = std::max(time, row.stamp.time); });
  return {time};
}

void KeptWindows::save(const RowVisitor& visit) const {
  Bytes cells;
  table_.for_each_in_order(
      [&](std::uint64_t hash, const WindowBlock& block) { visit_block(hash, block, cells, visit); });
}

void KeptWindows::visit_key(std::uint64_t hash, std::string_view key, const RowVisitor& visit) const {
  Bytes cells;
  if (const WindowBlock* block = table_.find(hash, key)) visit_block(hash, *block, cells, visit);
}

KeptWindows::Overflow& KeptWindows::overflow_of(const WindowBlock& block) {
  if (block.overflow() == 0) block.overflow() = overflows_.add(std::make_unique<Overflow>()) + 1;
  return *overflows_[block.overflow() - 1];
}

void KeptWindows::sort(WindowBlock& block, std::size_t first_changed) const {
  forget_ranges(block, first_changed);
  block.sort(ties_);
}

Summary& KeptWindows::folded_of(const WindowBlock& block) {
  std::unique_ptr<Summary>& folded = overflow_of(block).folded;
  if (!folded) {
    folded = std::make_unique<Summary>(folding_);
    count_added();
  }
  return *folded;
}

void KeptWindows::forget_ranges(const WindowBlock& block, std::size_t from) const {
  Overflow* overflow = find_overflow(block);
  if (overflow == nullptr) return;
  for (auto& index : overflow->totals) index.forget_from(from);
  for (AccumulatedIndex& one : overflow->accumulated) one.index.forget_from(from);
}

void KeptWindows::make_room(WindowBlock& block, std::size_t heap_bytes, const View& horizon) {
  drop_old(block, horizon);
  if (block.first() > 0) forget_ranges(block, 0);
  block.make_room(heap_bytes, slides_, pool_);
}

void KeptWindows::note_added(const WindowBlock& block, std::size_t place) const {
  if (place + 1 != block.end()) forget_ranges(block, place);
}

void KeptWindows::add_on_time(WindowBlock& block, const Stamp& stamp, std::string_view cells,
                              std::size_t heap_bytes, const View& horizon) {
  if (!block.has_room(heap_bytes)) make_room(block, heap_bytes, horizon);
  note_added(block, block.add(stamp, cells, ties_));
}

Stamp KeptWindows::kept_of(Stamp stamp) const {
  if (!keeps_revisions_) stamp.revision = {};
  return stamp;
}

EventTime KeptWindows::last_needless(const View& horizon) {
  if (!folds_) return horizon.first - Duration{1};
  if (keeps_all_rows_) return EventTime::min();
  if (horizon.last != needless_for_) {
    needless_ = needless_for_ = horizon.last;
    for (const std::size_t feature : row_set().features) {
      const FeaturePlan& plan = topology().plan.features[feature];
      if (forgets(plan)) needless_ = std::min(needless_, view_at(plan, horizon.last).first - Duration{1});
    }
  }
  return needless_;
}

void KeptWindows::drop_old(WindowBlock& block, const View& horizon) {
  const EventTime last = last_needless(horizon);
  if (last == EventTime::min()) return;
  if (block.sorted_end() != block.end()) sort(block, first_to_sort(block));
  const std::size_t end = last == EventTime::max() ? block.end() : block.first_from(last + Duration{1});
  if (folds_) {
    // A folded summary is larger than a few rows.
    constexpr std::size_t worth_folding = 8;
    const Overflow* overflow = find_overflow(block);
    if ((overflow == nullptr || !overflow->folded) && end - block.first() < worth_folding) return;
    for (std::size_t row = block.first(); row < end; ++row) {
      spare_.clear();
      block.append_cells(row, spare_);
      folded_of(block).keep(block.stamp(row), spare_.view());
    }
  }
  if (Overflow* overflow = find_overflow(block); overflow != nullptr && overflow->timelines)
    overflow->timelines->note_dropped(end - block.first(), block.end() - end + overflow->late.size());
  count_dropped(end - block.first());
  block.drop_before(end);
}

void KeptWindows::settle_late(WindowBlock& block, Overflow& overflow, const View& horizon) {
  overflow.late.take_settled(horizon, [&](const Version& row) {
    const Stamp kept = kept_of(row.stamp);
    add_on_time(block, kept, row.payload.view(), WindowBlock::heap_needed(kept, row.payload.view()), horizon);
    count_forgotten();  // When it became visible is no longer known.
  });
}

void KeptWindows::visit_block(std::uint64_t hash, const WindowBlock& block, Bytes& cells,
                              const RowVisitor& visit) const {
  const Overflow* overflow = find_overflow(block);
  if (overflow != nullptr && overflow->folded) {
    cells.clear();
    Packer out(cells);
    overflow->folded->pack(out);
    visit({{.op = Op::folded}, hash, block.key(), cells.view()});
  }
  for (std::size_t row = block.first(); row < block.end(); ++row) {
    cells.clear();
    block.append_cells(row, cells);
    visit({block.stamp(row), hash, block.key(), cells.view()});
  }
  if (overflow == nullptr) return;
  overflow->late.for_each([&](const Version& row) {
    visit({row.stamp, hash, block.key(), row.payload.view()});
  });
}

}  // namespace tidegate
