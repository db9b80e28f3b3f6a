#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <span>
#include <vector>

#include "storage/history/aggregate_read.hpp"
#include "storage/history/block_table.hpp"
#include "storage/history/history.hpp"
#include "storage/history/key_timelines.hpp"
#include "storage/history/late_window_rows.hpp"
#include "storage/history/range_index.hpp"
#include "storage/history/reached_caps.hpp"
#include "storage/history/sliding_window.hpp"
#include "storage/history/slots.hpp"
#include "storage/history/window_block.hpp"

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

/// For aggregates over an append source. Every feature of the row set reads its own range of the same rows.
class WindowHistory final : public History {
 public:
  WindowHistory(const Topology& topology, const RowSet& rows)
      : History(topology, rows),
        folding_(folding_plans(topology.plan, rows)),
        keeps_all_rows_(std::ranges::any_of(folding_, &AccumulatorPlan::has_every_number)),
        keeps_revisions_(std::ranges::count(rows.columns, ColumnUse::value, &RowColumn::use) > 0),
        ties_(tie_order_of(topology.plan, rows)) {
    aggregators_.reserve(rows.features.size());
    for (const std::size_t feature : rows.features) {
      aggregators_.push_back(Aggregator::all_of(topology, feature));
      has_timelines_ |= std::ranges::any_of(aggregators_.back(), &Aggregator::needs_rows);
      std::vector<SlidingWindow>& windows = sliding_.emplace_back();
      if (std::ranges::all_of(aggregators_.back(), &Aggregator::can_slide)) {
        for (Aggregator& aggregator : aggregators_.back()) {
          windows.emplace_back(aggregator, slides_);
          slides_ += aggregator.inputs().size();
        }
      }
      folds_ |= !forgets(topology.plan.features[feature]);
    }
  }

  void prefetch(std::span<const std::uint64_t> hashes) const override { table_.expect(hashes); }

  void add_all(const RowBatch& rows, const View& horizon) override {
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

  [[gnu::noinline]] void add(const RowView& row, const View& horizon) override {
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

  void prune(const Horizon& horizons) override {
    View horizon = horizons.common;
    table_.erase_if([&](std::uint64_t /*hash*/, WindowBlock& block) {
      if (horizons.by_key) horizon = horizons.by_key(block.key());
      if (Overflow* overflow = find_overflow(block)) settle_late(block, *overflow, horizon);
      drop_old(block, horizon);
      if (block.shrink(pool_)) forget_ranges(block, 0);
      const Overflow* overflow = find_overflow(block);
      if (overflow != nullptr && block.size() < min_indexed_rows && overflow->late.empty() &&
          !overflow->folded)
        overflows_.take(std::exchange(block.overflow(), 0) - 1);
      if (block.size() > 0 || block.overflow() != 0) return false;
      block.give_to(pool_);
      return true;
    });
  }

  std::size_t read_all(std::size_t feature, const ReadBatch& reads) override {
    const std::size_t member = topology().features[feature].member;
    const std::span<Aggregator> aggregators = aggregators_[member];
    if (std::ranges::any_of(aggregators, &Aggregator::needs_rows) || reads.upto != Upto::instant)
      return History::read_all(feature, reads);
    if (!sliding_[member].empty()) return read_by_sliding(sliding_[member], aggregators, reads);
    return reads.run([&](std::uint64_t hash, std::string_view key, const View& view, ReadTarget target) {
      return read_by_folding(table_.find(hash, key), aggregators, view, target);
    });
  }

  ReadResult read(std::size_t feature, std::uint64_t hash, std::string_view key, const View& view,
                  ReadTarget target) override {
    WindowBlock* const block = table_.find(hash, key);
    const auto read_window = [&](Aggregator& aggregator, const View& own) -> ReadResult {
      aggregator.start();
      if (block != nullptr && !aggregator.needs_rows()) {
        fold_key<true>(*block, own, own.first, aggregator);
      } else if (Overflow* overflow = block == nullptr ? nullptr : find_overflow(*block);
                 overflow != nullptr && overflow->caps.is_reached(aggregator, own)) {
        aggregator.finish(overflow->caps, target.values, target.row);
        return {};
      } else if (Timeline* timeline =
                     block == nullptr ? nullptr : visit_or_look_up(*block, own, aggregator)) {
        aggregator.finish(*timeline, target.values, target.row);
        return {};
      }
      return {aggregator.total().newest, aggregator.finish(target.values, target.row)};
    };
    return read_each_window(aggregators_[topology().features[feature].member], view, read_window);
  }

  ReadResult read_with(std::size_t feature, const RowView& row, const View& view,
                       ReadTarget target) override {
    WindowBlock* const block = table_.find(row.hash, row.key);
    const auto read_window = [&](Aggregator& aggregator, const View& own) -> ReadResult {
      aggregator.start();
      if (block != nullptr && !aggregator.needs_rows()) fold_key<true>(*block, own, own.first, aggregator);
      // A timeline cannot take a row for one read alone.
      if (block != nullptr && aggregator.needs_rows())
        visit_or_look_up(*block, own, aggregator, /*may_look_up=*/false);
      if (row.stamp.time >= own.first && own.reaches(row.stamp))
        aggregator.total().add(row.stamp, row.payload);
      return {aggregator.total().newest, aggregator.finish(target.values, target.row)};
    };
    return read_each_window(aggregators_[topology().features[feature].member], view, read_window);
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
  /// A greater `cap` costs more to reach than a timeline costs to read.
  static constexpr std::size_t max_probed_rows = 512;

  struct AccumulatedIndex {
    std::size_t column;
    AccumulatorPlan plan;
    RangeIndex<AccumulatedColumn> index;
  };
  /// What few keys have.
  struct Overflow {
    std::unique_ptr<Summary>
        folded;  ///< The rows that every read to come includes, for features with no window.
    LateWindowRows late;
    /// For each column, once a read has covered many rows.
    absl::InlinedVector<RangeIndex<TotalsColumn>, 1> totals;
    std::vector<AccumulatedIndex> accumulated;
    std::unique_ptr<KeyTimelines> timelines;
    ReachedCaps caps;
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
      folded = std::make_unique<Summary>(folding_);
      count_added();
    }
    return *folded;
  }

  [[gnu::noinline]] void forget_ranges(const WindowBlock& block, std::size_t from) const {
    Overflow* overflow = find_overflow(block);
    if (overflow == nullptr) return;
    for (auto& index : overflow->totals) index.forget_from(from);
    for (AccumulatedIndex& one : overflow->accumulated) one.index.forget_from(from);
  }

  void sort(WindowBlock& block, std::size_t first_changed) const {
    forget_ranges(block, first_changed);
    block.sort(ties_);
  }

  [[gnu::noinline]] void make_room(WindowBlock& block, std::size_t heap_bytes, const View& horizon) {
    drop_old(block, horizon);
    if (block.first() > 0) forget_ranges(block, 0);
    block.make_room(heap_bytes, slides_, pool_);
  }

  void note_added(const WindowBlock& block, std::size_t place) const {
    if (place + 1 != block.end()) forget_ranges(block, place);
  }

  void add_on_time(WindowBlock& block, const Stamp& stamp, std::string_view cells, std::size_t heap_bytes,
                   const View& horizon) {
    if (!block.has_room(heap_bytes)) make_room(block, heap_bytes, horizon);
    note_added(block, block.add(stamp, cells, ties_));
  }

  /// A revision takes room, and only `first` and `last` look at it.
  Stamp kept_of(Stamp stamp) const {
    if (!keeps_revisions_) stamp.revision = {};
    return stamp;
  }

  static std::size_t end_of_view(const WindowBlock& block, const View& view) {
    return view.upto == Upto::instant ? block.end_through(view.last)
                                      : block.end_through_point(view.last_point());
  }

  static bool has_other_rows(const Overflow* overflow) {
    return overflow != nullptr && (overflow->folded || !overflow->late.empty());
  }

  bool has_only_sorted_rows(const WindowBlock& block) const {
    return block.sorted_end() == block.end() && !has_other_rows(find_overflow(block));
  }

  /// `from` is the start of the aggregator's window.
  template <bool may_have_upto>
  [[gnu::always_inline]] void fold_key(WindowBlock& block, const View& view, EventTime from,
                                       Aggregator& aggregator) {
    if (block.sorted_end() != block.end()) fold_unsorted(block, view_of_window(aggregator, view), aggregator);
    fold_rows(block, block.window_start(from),
              may_have_upto ? end_of_view(block, view) : block.end_through(view.last), aggregator);
    if (Overflow* overflow = find_overflow(block); has_other_rows(overflow))
      fold_overflow(*overflow, view_of_window(aggregator, view), aggregator);
  }

  [[gnu::noinline]] ReadResult read_by_folding(WindowBlock* block, std::span<Aggregator> aggregators,
                                               const View& view, ReadTarget target) {
    ReadResult all;
    for (Aggregator& aggregator : aggregators) {
      aggregator.start();
      if (block != nullptr) fold_key<false>(*block, view, start_of_window(aggregator, view), aggregator);
      all.newest = std::max(all.newest, aggregator.total().newest);
      all.partial |= aggregator.finish(target.values, target.row);
    }
    return all;
  }

  std::size_t read_by_sliding(std::span<SlidingWindow> windows, std::span<Aggregator> aggregators,
                              const ReadBatch& reads) {
    const auto finish = [&] {
      for (SlidingWindow& window : windows) window.finish(reads.values);
    };
    const std::size_t count = reads.run([&](std::uint64_t hash, std::string_view key, const View& view,
                                            ReadTarget target) __attribute__((always_inline)) {
      if (target.row % SlidingWindow::most_reads == 0) finish();
      WindowBlock* const block = table_.find(hash, key);
      if (block != nullptr && !has_only_sorted_rows(*block))
        return read_by_folding(block, aggregators, view, target);
      ReadResult all;
      for (SlidingWindow& window : windows) {
        if (!window.gather(block, view, target.row, all.newest))
          fold_window(*block, window, view, target, all);
      }
      return all;
    });
    finish();
    return count;
  }

  [[gnu::noinline]] void fold_window(const WindowBlock& block, const SlidingWindow& window, const View& view,
                                     ReadTarget target, ReadResult& all) {
    Aggregator& aggregator = window.aggregator();
    aggregator.start();
    const std::size_t end = block.end_through(view.last);
    const std::size_t begin = std::min(end, block.window_start(start_of_window(aggregator, view)));
    fold_rows(block, begin, end, aggregator);
    window.set_slides(block, begin, end);
    all.newest = std::max(all.newest, aggregator.total().newest);
    all.partial |= aggregator.finish(target.values, target.row);
  }

  [[gnu::noinline]] static void fold_overflow(Overflow& overflow, const View& view, Aggregator& aggregator) {
    if (overflow.folded && !forgets(aggregator.plan())) aggregator.total().merge(*overflow.folded);
    if (!overflow.late.empty()) overflow.late.fold(aggregator.plan(), view, aggregator);
  }

  /// For an Aggregator that needs rows. Returns a timeline that has its answer, or null if it has been given
  /// the rows that matter.
  Timeline* visit_or_look_up(WindowBlock& block, const View& view, Aggregator& aggregator,
                             bool may_look_up = true) {
    const Aggregator::Input& input = aggregator.inputs().front();
    Overflow* overflow = find_overflow(block);
    // Folded values come first, since only then are they not copied.
    if (overflow != nullptr && overflow->folded && !forgets(aggregator.plan()))
      aggregator.total().merge(*overflow->folded);
    const std::size_t begin = block.window_start(view.first);
    std::size_t end = std::max(begin, end_of_view(block, view));
    const auto visit_newest = [&](std::size_t most) {
      for (; end > begin && most > 0 && !input.accumulator->is_full(); --most)
        input.accumulator->add(block.cell(--end, input.column), {});
      return input.accumulator->is_full();
    };
    // Where values seldom repeat, a few rows reach a `cap`, and the key needs no timeline.
    if (input.accumulator->is_full()) return nullptr;
    if (const std::size_t after = end;
        input.plan.limit < end - begin && visit_newest(std::min(2 * input.plan.limit, max_probed_rows))) {
      if (after - begin > min_indexed_rows)
        overflow_of(block).caps.note(aggregator, block.time(end), block.time(after - 1));
      return nullptr;
    }
    const std::size_t left =
        end - begin + block.end() - block.sorted_end() + (overflow == nullptr ? 0 : overflow->late.size());
    if (may_look_up && left > min_indexed_rows) {
      overflow = &overflow_of(block);
      if (!overflow->timelines) overflow->timelines = std::make_unique<KeyTimelines>();
      const KeyTimelines::Rows rows{block, overflow->late, overflow->folded.get()};
      if (Timeline* timeline = overflow->timelines->for_read(aggregator, view, rows, left)) return timeline;
    }
    if (visit_newest(end - begin)) return nullptr;
    for_each_unsorted(block, view,
                      [&](std::size_t row) { input.accumulator->add(block.cell(row, input.column), {}); });
    if (overflow != nullptr) overflow->late.fold(aggregator.plan(), view, aggregator);
    return nullptr;
  }

  /// The time up to which no feature needs to tell rows apart any more.
  EventTime last_needless(const View& horizon) {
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

  /// Drops the rows that no window reaches any more. They are folded if a feature counts all rows for ever.
  void drop_old(WindowBlock& block, const View& horizon) {
    const EventTime last = last_needless(horizon);
    if (last == EventTime::min()) return;
    if (block.sorted_end() != block.end()) sort(block, block.first_to_sort(ties_));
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

  /// A late row that every read to come sees is like any other.
  void settle_late(WindowBlock& block, Overflow& overflow, const View& horizon) {
    overflow.late.take_settled(horizon, [&](const Version& row) {
      const Stamp kept = kept_of(row.stamp);
      add_on_time(block, kept, row.payload.view(), WindowBlock::heap_needed(kept, row.payload.view()),
                  horizon);
      count_forgotten();  // When it became visible is no longer known.
    });
  }

  /// Sorting moves every row after the earliest unsorted one. A few rows that belong deep inside a hot key
  /// are therefore read where they are, which bounds the cost of a read or a row by the root of that depth.
  [[gnu::noinline]] void fold_unsorted(WindowBlock& block, const View& view, Aggregator& aggregator) {
    const std::size_t count = block.end() - block.sorted_end();
    const std::size_t first_changed = block.first_to_sort(ties_);
    constexpr std::size_t shallow = 4096;
    if (block.sorted_end() - first_changed <= shallow + 4 * count * count) return sort(block, first_changed);
    for_each_unsorted(block, view, [&](std::size_t row) { fold_rows(block, row, row + 1, aggregator); });
  }

  template <class Visit>
  static void for_each_unsorted(const WindowBlock& block, const View& view, Visit visit) {
    for (std::size_t row = block.sorted_end(); row < block.end(); ++row) {
      if (block.time(row) >= view.first && view.reaches(block.stamp(row))) visit(row);
    }
  }

  [[gnu::always_inline]] void fold_rows(const WindowBlock& block, std::size_t begin, std::size_t end,
                                        Aggregator& aggregator) {
    if (begin >= end) return;
    aggregator.total().count_rows(static_cast<std::int64_t>(end - begin), block.time(end - 1));
    for (const Aggregator::Input& input : aggregator.inputs()) {
      if (input.totals != nullptr && end - begin < min_indexed_rows) {
        block.add_to(*input.totals, input.column, begin, end);
      } else {
        fold_column(block, input, begin, end);
      }
    }
  }

  [[gnu::noinline]] void fold_column(const WindowBlock& block, const Aggregator::Input& input,
                                     std::size_t begin, std::size_t end) {
    if (input.totals != nullptr) {
      auto& indexes = overflow_of(block).totals;
      if (indexes.empty()) indexes.resize(row_set().columns.size());
      return indexes[input.column].add_to(*input.totals, {block, input.column}, begin, end);
    }
    const AccumulatedColumn rows{block, input.column, input.plan};
    if (end - begin < min_indexed_rows) return rows.add_to(*input.accumulator, begin, end);
    std::vector<AccumulatedIndex>& indexes = overflow_of(block).accumulated;
    const auto known = std::ranges::find_if(indexes, [&](const AccumulatedIndex& one) {
      return one.column == input.column && one.plan == input.plan;
    });
    (known != indexes.end() ? *known : indexes.emplace_back(AccumulatedIndex{input.column, input.plan}))
        .index.add_to(*input.accumulator, rows, begin, end);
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

  std::vector<AccumulatorPlan> folding_;
  bool keeps_all_rows_;  ///< A quantile counts rows for ever.
  bool keeps_revisions_;
  TieOrder ties_;
  std::vector<std::vector<Aggregator>> aggregators_;  ///< For each feature of the row set.
  bool folds_ = false;                                ///< One of them counts rows for ever.
  bool has_timelines_ = false;
  std::size_t slides_ = 0;  ///< How many a block has, if any.
  std::vector<std::vector<SlidingWindow>>
      sliding_;             ///< For each feature; empty unless all its aggregators slide.
  EventTime needless_for_;  ///< The last horizon that `last_needless` was asked about.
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
