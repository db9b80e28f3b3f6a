#include "storage/history/totals_index.hpp"

namespace tidegate {

void TotalsIndex::forget_from(std::size_t row) {
  std::size_t kept = row / page_rows;
  if (kept >= pages_) return;
  pages_ = kept;
  last_.clear();
  last_begin_ = last_end_ = 0;
  for (std::vector<Totals>& level : levels_) {
    level.resize(kept);
    kept /= fan_out;
  }
}

void TotalsIndex::extend(const WindowBlock& block, std::size_t column, std::size_t pages) {
  for (; pages_ < pages; ++pages_) {
    Totals totals;
    // No read covers a page that has lost rows.
    if (pages_ * page_rows >= block.first())
      block.add_to(totals, column, pages_ * page_rows, (pages_ + 1) * page_rows);
    for (std::size_t height = 0;; ++height) {
      if (height == levels_.size()) levels_.emplace_back();
      std::vector<Totals>& level = levels_[height];
      level.push_back(std::exchange(totals, {}));
      if (level.size() % fan_out != 0) break;
      for (const Totals& child : std::span(level).last(fan_out)) totals.merge(child);
    }
  }
}

void TotalsIndex::add_to(Totals& totals, const WindowBlock& block, std::size_t column, std::size_t begin,
                         std::size_t end) {
  std::size_t low = (begin + page_rows - 1) / page_rows;
  std::size_t high = end / page_rows;
  block.add_to(totals, column, begin, low * page_rows);
  block.add_to(totals, column, high * page_rows, end);
  if (low != last_begin_ || high != last_end_) {
    extend(block, column, high);
    last_.clear();
    last_begin_ = low;
    last_end_ = high;
    for (auto level = levels_.begin(); low < high; ++level, low /= fan_out, high /= fan_out) {
      for (; low < high && low % fan_out != 0; ++low) last_.merge((*level)[low]);
      for (; low < high && high % fan_out != 0; --high) last_.merge((*level)[high - 1]);
    }
  }
  totals.merge(last_);
}

}  // namespace tidegate
