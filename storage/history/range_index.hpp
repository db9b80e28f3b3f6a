#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "storage/aggregate/accumulator.hpp"
#include "storage/aggregate/totals.hpp"
#include "storage/history/window_block.hpp"

namespace tidegate {

/// Shorter ranges are quicker without an index.
inline constexpr std::size_t min_indexed_rows = 64;

/// A column of a block, summarized as Totals.
struct TotalsColumn {
  using State = Totals;

  static Totals& contents(Totals& state) { return state; }
  static State make() { return {}; }
  [[gnu::always_inline]] void add_to(Totals& totals, std::size_t begin, std::size_t end) const {
    block.add_to(totals, column, begin, end);
  }

  const WindowBlock& block;
  std::size_t column;
};

/// The same for any other accumulator that merges, and does not borrow its cells.
struct AccumulatedColumn {
  using State = std::unique_ptr<Accumulator>;

  static Accumulator& contents(State& state) { return *state; }
  State make() const { return make_accumulator(plan); }
  void add_to(Accumulator& accumulator, std::size_t begin, std::size_t end) const {
    // Newest first, since `last` then copies no value in vain.
    for (std::size_t row = end; row > begin; --row)
      accumulator.add(block.cell(row - 1, column), block.stamp(row - 1));
  }

  const WindowBlock& block;
  std::size_t column;
  const AccumulatorPlan& plan;
};

/// Summaries of one column of a block, for each page of rows, for each eight pages, and so on. A range of
/// rows then costs the logarithm of its length, whatever the order of reads. Summaries are made when a read
/// needs them.
template <class Rows>
class RangeIndex {
 public:
  /// Call when the rows from this one on have changed.
  void forget_from(std::size_t row) {
    std::size_t kept = row / page_rows;
    if (kept >= pages_) return;
    pages_ = kept;
    last_begin_ = last_end_ = 0;
    for (std::vector<State>& level : levels_) {
      level.resize(kept);
      kept /= fan_out;
    }
  }

  /// Adds the sorted rows from `begin` to before `end`, which are at least `min_indexed_rows`.
  template <class Total>
  void add_to(Total& total, const Rows& rows, std::size_t begin, std::size_t end) {
    std::size_t low = (begin + page_rows - 1) / page_rows;
    std::size_t high = end / page_rows;
    rows.add_to(total, high * page_rows, end);
    rows.add_to(total, begin, low * page_rows);
    if (low != last_begin_ || high != last_end_) {
      extend(rows, high);
      last_ = rows.make();
      last_begin_ = low;
      last_end_ = high;
      for (auto level = levels_.begin(); low < high; ++level, low /= fan_out, high /= fan_out) {
        for (; low < high && high % fan_out != 0; --high) merge(last_, (*level)[high - 1]);
        for (; low < high && low % fan_out != 0; ++low) merge(last_, (*level)[low]);
      }
    }
    total.merge(Rows::contents(last_));
  }

 private:
  using State = typename Rows::State;
  static constexpr std::size_t page_rows = 16;
  static constexpr std::size_t fan_out = 8;

  static void merge(State& into, State& more) { Rows::contents(into).merge(Rows::contents(more)); }

  void extend(const Rows& rows, std::size_t pages) {
    for (; pages_ < pages; ++pages_) {
      State state = rows.make();
      // No read covers a page that has lost rows.
      if (pages_ * page_rows >= rows.block.first())
        rows.add_to(Rows::contents(state), pages_ * page_rows, (pages_ + 1) * page_rows);
      for (std::size_t height = 0;; ++height) {
        if (height == levels_.size()) levels_.emplace_back();
        std::vector<State>& level = levels_[height];
        level.push_back(std::exchange(state, {}));
        if (level.size() % fan_out != 0) break;
        state = rows.make();
        for (State& child : std::span(level).last(fan_out)) merge(state, child);
      }
    }
  }

  std::vector<std::vector<State>> levels_;
  std::size_t pages_ = 0;  ///< How many the lowest level has.
  /// The summary of the pages that the last read covered, since the next one is likely to cover the same.
  State last_;
  std::size_t last_begin_ = 0;
  std::size_t last_end_ = 0;
};

}  // namespace tidegate
