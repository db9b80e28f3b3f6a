#include <absl/container/inlined_vector.h>
#include "storage/history/block_table.hpp"
#include "storage/history/history.hpp"
#include "storage/history/late_window_rows.hpp"
#include "storage/history/slots.hpp"
#include "storage/history/totals_index.hpp"
#include "storage/history/window_block.hpp"

namespace tidegate {
namespace {

/// For aggregates over an append source. Every feature of the row set reads its own range of the same rows.
class WindowHistory final : public History {
 public:
  WindowHistory(const Topology& topology, const RowSet& rows) : History(topology, rows) {
    aggregators_.reserve(rows.features.size());
    for (const std::size_t feature : rows.features) {
      aggregators_.emplace_back(topology.plan.features[feature], rows.columns);
      folds_ |= !forgets(topology.plan.features[feature]);
    }
  }

  void prefetch(std::span<const std::uint64_t> hashes) const override { table_.expect(hashes); }

  void add_all(const RowBatch& rows, const View& horizon) override {
    if (!rows.is_plain()) return History::add_all(rows, horizon);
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

  [[gnu::noinline]] void add(const RowView& row, const View& horizon) override {
    const bool is_on_time = row.stamp.op != Op::folded && row.stamp.visible <= row.stamp.time;
    const std::size_t heap_bytes = is_on_time ? WindowBlock::heap_needed(row.stamp, row.payload) : 0;
    WindowBlock& block = table_.find_or_add(
        row.hash, row.key, [&] { return WindowBlock(row.key, row_set().columns.size(), heap_bytes, pool_); });
    if (row.stamp.op == Op::folded) {
      Unpacker in(row.payload);
      return folded_of(block).unpack(in);
    }
    count_added();
    if (is_on_time) return add_on_time(block, row.stamp, row.payload, heap_bytes, horizon);
    overflow_of(block).late.add(row.stamp, row.payload);
  }

  void prune(const Horizon& horizons) override {
    View horizon = horizons.common;
    table_.erase_if([&](std::uint64_t /*hash*/, WindowBlock& block) {
      if (horizons.by_key) horizon = horizons.by_key(block.key());
      if (Overflow* overflow = find_overflow(block)) settle_late(block, *overflow, horizon);
      drop_old(block, horizon);
      if (block.shrink(pool_)) forget_totals(block, 0);
      const Overflow* overflow = find_overflow(block);
      if (overflow != nullptr && block.size() < TotalsIndex::min_rows && overflow->late.empty() &&
          !overflow->folded)
        overflows_.take(std::exchange(block.overflow(), 0) - 1);
      if (block.size() > 0 || block.overflow() != 0) return false;
      block.give_to(pool_);
      return true;
    });
  }

  std::size_t read_all(std::size_t feature, const ReadBatch& reads) override {
    Aggregator& aggregator = aggregators_[topology().features[feature].member];
    return reads.run([&](auto&&... arguments) __attribute__((always_inline)) {
      return read_with(aggregator, feature, arguments...);
    });
  }

  ReadResult read(std::size_t feature, std::uint64_t hash, std::string_view key, const View& view,
                  ReadTarget target) override {
    return read_with(aggregators_[topology().features[feature].member], feature, hash, key, view, target);
  }

  Stamp newest(std::uint64_t hash, std::string_view key) const override {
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

  void save(const RowVisitor& visit) const override {
    Bytes cells;
    table_.for_each_in_order(
        [&](std::uint64_t hash, const WindowBlock& block) { visit_block(hash, block, cells, visit); });
  }

  void visit_key(std::uint64_t hash, std::string_view key, const RowVisitor& visit) const override {
    Bytes cells;
    if (const WindowBlock* block = table_.find(hash, key)) visit_block(hash, *block, cells, visit);
  }

  std::size_t keys() const override { return table_.size(); }

 private:
  /// What few keys have.
  struct Overflow {
    std::unique_ptr<Summary>
        folded;  ///< The rows that every read to come includes, for features with no window.
    LateWindowRows late;
    absl::InlinedVector<TotalsIndex, 1> indexes;  ///< For each column, once a read has covered many rows.
  };

  Overflow* find_overflow(const WindowBlock& block) const {
    return block.overflow() == 0 ? nullptr : overflows_[block.overflow() - 1].get();
  }

  Overflow& overflow_of(const WindowBlock& block) {
    if (block.overflow() == 0) block.overflow() = overflows_.add(std::make_unique<Overflow>()) + 1;
    return *overflows_[block.overflow() - 1];
  }

  Summary& folded_of(const WindowBlock& block) {
    std::unique_ptr<Summary>& folded = overflow_of(block).folded;
    if (!folded) {
      folded = std::make_unique<Summary>(row_set().columns);
      count_added();
    }
    return *folded;
  }

  [[gnu::noinline]] void forget_totals(const WindowBlock& block, std::size_t from) const {
    Overflow* overflow = find_overflow(block);
    if (overflow == nullptr) return;
    for (TotalsIndex& index : overflow->indexes) index.forget_from(from);
  }

  void sort(WindowBlock& block, std::size_t first_changed) const {
    forget_totals(block, first_changed);
    block.sort();
  }

  [[gnu::noinline]] void make_room(WindowBlock& block, std::size_t heap_bytes, const View& horizon) {
    drop_old(block, horizon);
    if (block.first() > 0) forget_totals(block, 0);
    block.make_room(heap_bytes, pool_);
  }

  void note_added(const WindowBlock& block, std::size_t place) const {
    if (place + 1 != block.end()) forget_totals(block, place);
  }

  void add_on_time(WindowBlock& block, const Stamp& stamp, std::string_view cells, std::size_t heap_bytes,
                   const View& horizon) {
    if (!block.has_room(heap_bytes)) make_room(block, heap_bytes, horizon);
    note_added(block, block.add(stamp, cells));
  }

  [[gnu::always_inline]] ReadResult read_with(Aggregator& aggregator, std::size_t feature, std::uint64_t hash,
                                              std::string_view key, const View& view, ReadTarget target) {
    aggregator.start();
    if (WindowBlock* block = table_.find(hash, key)) {
      if (block->sorted_end() != block->end()) fold_unsorted(*block, view, aggregator);
      fold_rows(*block, block->window_start(view.first), block->end_through(view.last), aggregator);
      if (Overflow* overflow = find_overflow(*block);
          overflow != nullptr && (overflow->folded || !overflow->late.empty()))
        fold_overflow(*overflow, topology().plan.features[feature], view, aggregator);
    }
    return {aggregator.total().newest, aggregator.finish(target.values, target.row)};
  }

  [[gnu::noinline]] static void fold_overflow(Overflow& overflow, const FeaturePlan& plan, const View& view,
                                              Aggregator& aggregator) {
    if (overflow.folded && !forgets(plan)) aggregator.total().merge(*overflow.folded);
    if (!overflow.late.empty()) overflow.late.fold(plan, view, aggregator);
  }

  /// The time up to which no feature needs to tell rows apart any more.
  EventTime last_needless(const View& horizon) {
    if (!folds_) return horizon.first - Duration{1};
    if (horizon.last != needless_for_) {
      needless_ = needless_for_ = horizon.last;
      for (const std::size_t feature : row_set().features) {
        const FeaturePlan& plan = topology().plan.features[feature];
        if (forgets(plan)) needless_ = std::min(needless_, view_at(plan, horizon.last).first - Duration{1});
      }
    }
    return needless_;
  }

  /// Drops the rows that no window reaches any more. They are folded if a feature counts all rows for ever.
  void drop_old(WindowBlock& block, const View& horizon) {
    const EventTime last = last_needless(horizon);
    if (last == EventTime::min()) return;
    if (block.sorted_end() != block.end()) sort(block, block.first_to_sort());
    const std::size_t end = last == EventTime::max() ? block.end() : block.first_from(last + Duration{1});
    if (folds_) {
      // A folded summary is larger than a few rows.
      constexpr std::size_t worth_folding = 8;
      const Overflow* overflow = find_overflow(block);
      if ((overflow == nullptr || !overflow->folded) && end - block.first() < worth_folding) return;
      for (std::size_t row = block.first(); row < end; ++row) {
        spare_.clear();
        block.append_cells(row, spare_);
        folded_of(block).keep(block.time(row), spare_.view());
      }
    }
    count_dropped(end - block.first());
    block.drop_before(end);
  }

  /// A late row that every read to come sees is like any other.
  void settle_late(WindowBlock& block, Overflow& overflow, const View& horizon) {
    overflow.late.take_settled(horizon, [&](const Version& row) {
      add_on_time(block, row.stamp, row.payload.view(),
                  WindowBlock::heap_needed(row.stamp, row.payload.view()), horizon);
      count_forgotten();  // When it became visible is no longer known.
    });
  }

  /// Sorting moves every row after the earliest unsorted one. A few rows that belong deep inside a hot key
  /// are therefore read where they are, which bounds the cost of a read or a row by the root of that depth.
  [[gnu::noinline]] void fold_unsorted(WindowBlock& block, const View& view, Aggregator& aggregator) {
    const std::size_t count = block.end() - block.sorted_end();
    const std::size_t first_changed = block.first_to_sort();
    constexpr std::size_t shallow = 4096;
    if (block.sorted_end() - first_changed <= shallow + 4 * count * count) return sort(block, first_changed);
    for (std::size_t row = block.sorted_end(); row < block.end(); ++row) {
      if (block.time(row) >= view.first && block.time(row) <= view.last)
        fold_rows(block, row, row + 1, aggregator);
    }
  }

  [[gnu::always_inline]] void fold_rows(const WindowBlock& block, std::size_t begin, std::size_t end,
                                        Aggregator& aggregator) {
    if (begin >= end) return;
    aggregator.total().count_rows(static_cast<std::int64_t>(end - begin), block.time(end - 1));
    for (const auto& [column, accumulator, totals] : aggregator.inputs()) {
      if (totals != nullptr && end - begin < TotalsIndex::min_rows) {
        block.add_to(*totals, column, begin, end);
      } else {
        fold_column(block, {column, accumulator, totals}, begin, end);
      }
    }
  }

  [[gnu::noinline]] void fold_column(const WindowBlock& block, Aggregator::Input input, std::size_t begin,
                                     std::size_t end) {
    if (input.totals == nullptr) {
      for (std::size_t row = begin; row < end; ++row) input.accumulator->add(block.cell(row, input.column));
      return;
    }
    auto& indexes = overflow_of(block).indexes;
    if (indexes.empty()) indexes.resize(row_set().columns.size());
    indexes[input.column].add_to(*input.totals, block, input.column, begin, end);
  }

  void visit_block(std::uint64_t hash, const WindowBlock& block, Bytes& cells,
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

  std::vector<Aggregator> aggregators_;  ///< For each feature of the row set.
  bool folds_ = false;                   ///< One of them counts rows for ever.
  EventTime needless_for_;               ///< The last horizon that `last_needless` was asked about.
  EventTime needless_;
  BlockPool pool_;
  BlockTable<WindowBlock> table_;
  Slots<std::unique_ptr<Overflow>> overflows_;  ///< A block notes its number here plus 1, or 0 for none.
  Bytes spare_;
};

}  // namespace

std::unique_ptr<History> make_window_history(const Topology& topology, const RowSet& row_set) {
  return std::make_unique<WindowHistory>(topology, row_set);
}

}  // namespace tidegate
