#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "storage/aggregate/aggregator.hpp"
#include "storage/history/view.hpp"
#include "storage/history/window_block.hpp"

namespace tidegate {

/// Reads one window of counts, sums and bounds for a batch of keys, in two passes: the first gathers each
/// key's totals, and the second writes the answers a column at a time.
class SlidingWindow {
 public:
  /// After this many reads it has to be finished, while their totals are still in the nearest cache.
  static constexpr std::size_t most_reads = 64;

  /// The aggregator must be able to slide, and must outlive it. A block's slides from `first_slide` on are
  /// its.
  SlidingWindow(Aggregator& aggregator, std::size_t first_slide)
      : aggregator_(&aggregator),
        reach_(aggregator.plan().window ? *aggregator.plan().window - Duration{1} : forever),
        first_slide_(first_slide),
        totals_(most_reads * aggregator.inputs().size()) {
    for (const Aggregator::Input& input : aggregator.inputs()) columns_.push_back(input.column);
  }
  Aggregator& aggregator() const { return *aggregator_; }

  /// Gathers the totals of a block that has only sorted rows, or of none, for this row of the answers.
  /// Returns false if they have to be found in another way.
  [[gnu::always_inline]] bool gather(const WindowBlock* block, const View& view, std::size_t row,
                                     EventTime& newest) {
    SlidingTotals* const totals = totals_.data() + reads_ * columns_.size();
    if (block == nullptr) {
      std::fill_n(totals, columns_.size(), SlidingTotals::empty_at(0));
    } else {
      const EventTime from = reach_ == forever ? view.first : std::max(view.first, view.last - reach_);
      SlidingTotals* slide = block->slides().empty() ? nullptr : &block->slides()[first_slide_];
      SlidingTotals* next = totals;
      for (const std::size_t column : columns_) {
        if (slide != nullptr ? !block->slide(*slide++, column, from, view.last, *next++)
                             : !block->add_up(column, from, view.last, *next++))
          return false;
      }
      if (!aggregator_->can_finish(totals)) return false;
      if (totals->begin < totals->end) newest = std::max(newest, block->time(totals->end - 1));
    }
    rows_[reads_++] = static_cast<std::uint32_t>(row);
    return true;
  }

  /// Starts a block's slides anew from the aggregator, which has been given these rows.
  void set_slides(const WindowBlock& block, std::size_t begin, std::size_t end) const {
    if (block.slides().empty()) return;
    SlidingTotals* slide = &block.slides()[first_slide_];
    for (const Aggregator::Input& input : aggregator_->inputs())
      slide++->set(begin, end, *input.totals, input.bounds);
  }

  void finish(ColumnBatch& answers) {
    aggregator_->finish_all(totals_.data(), SelectionView(rows_).first(std::exchange(reads_, 0)), answers);
  }

 private:
  Aggregator* aggregator_;
  Duration reach_;
  std::size_t first_slide_;
  std::vector<std::size_t> columns_;   ///< Those of the aggregator's inputs.
  std::vector<SlidingTotals> totals_;  ///< For each read, one for each of those.
  std::array<std::uint32_t, most_reads> rows_{};
  std::size_t reads_ = 0;
};

}  // namespace tidegate
