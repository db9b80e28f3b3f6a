#include <algorithm>
#include <span>
#include <vector>

#include "storage/history/aggregate_read.hpp"
#include "storage/history/kept_windows.hpp"
#include "storage/history/sliding_window.hpp"

namespace tidegate {
namespace {

/// For aggregates over an append source. Every feature of the row set reads its own range of the same rows.
class WindowHistory final : public KeptWindows {
 public:
  WindowHistory(const Topology& topology, const RowSet& rows) : KeptWindows(topology, rows) {
    aggregators_.reserve(rows.features.size());
    for (const std::size_t feature : rows.features) {
      aggregators_.push_back(Aggregator::all_of(topology, feature));
      if (std::ranges::any_of(aggregators_.back(), &Aggregator::needs_rows)) expect_timelines();
      std::vector<SlidingWindow>& windows = sliding_.emplace_back();
      if (!std::ranges::all_of(aggregators_.back(), &Aggregator::can_slide)) continue;
      for (Aggregator& aggregator : aggregators_.back())
        windows.emplace_back(aggregator, add_slides(aggregator.inputs().size()));
    }
  }

  std::size_t read_all(std::size_t feature, const ReadBatch& reads) override {
    const std::size_t member = topology().features[feature].member;
    const std::span<Aggregator> aggregators = aggregators_[member];
    if (std::ranges::any_of(aggregators, &Aggregator::needs_rows) || reads.upto != Upto::instant)
      return History::read_all(feature, reads);
    if (!sliding_[member].empty()) return read_by_sliding(sliding_[member], aggregators, reads);
    return reads.run([&](std::uint64_t hash, std::string_view key, const View& view, ReadTarget target) {
      return read_by_folding(find_block(hash, key), aggregators, view, target);
    });
  }

  ReadResult read(std::size_t feature, std::uint64_t hash, std::string_view key, const View& view,
                  ReadTarget target) override {
    WindowBlock* const block = find_block(hash, key);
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
    WindowBlock* const block = find_block(row.hash, row.key);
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

 private:
  /// A greater `cap` costs more to reach than a timeline costs to read.
  static constexpr std::size_t max_probed_rows = 512;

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
      WindowBlock* const block = find_block(hash, key);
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

  /// Sorting moves every row after the earliest unsorted one. A few rows that belong deep inside a hot key
  /// are therefore read where they are, which bounds the cost of a read or a row by the root of that depth.
  [[gnu::noinline]] void fold_unsorted(WindowBlock& block, const View& view, Aggregator& aggregator) {
    const std::size_t count = block.end() - block.sorted_end();
    const std::size_t first_changed = first_to_sort(block);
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

  std::vector<std::vector<Aggregator>> aggregators_;  ///< For each feature of the row set.
  std::vector<std::vector<SlidingWindow>> sliding_;   ///< Likewise; empty unless all its aggregators slide.
};

}  // namespace

std::unique_ptr<History> make_window_history(const Topology& topology, const RowSet& row_set) {
  return std::make_unique<WindowHistory>(topology, row_set);
}

}  // namespace tidegate
