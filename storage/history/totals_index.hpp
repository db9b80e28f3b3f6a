#pragma once

#include <vector>

#include "storage/aggregate/totals.hpp"
#include "storage/history/window_block.hpp"

namespace tidegate {

/// The totals of one column of a block, for each page of rows, for each eight pages, and so on. A range of
/// rows then costs the logarithm of its length, whatever the order of reads. Totals are made when a read
/// needs them.
class TotalsIndex {
 public:
  /// Shorter ranges are quicker without an index.
  static constexpr std::size_t min_rows = 64;

  /// Call when the rows from this one on have changed.
  void forget_from(std::size_t row);
  /// Adds the sorted rows from `begin` to before `end`, which are at least `min_rows`.
  void add_to(Totals& totals, const WindowBlock& block, std::size_t column, std::size_t begin,
              std::size_t end);

 private:
  static constexpr std::size_t page_rows = 16;
  static constexpr std::size_t fan_out = 8;

  void extend(const WindowBlock& block, std::size_t column, std::size_t pages);

  std::vector<std::vector<Totals>> levels_;
  std::size_t pages_ = 0;  ///< How many the lowest level has.
  /// The totals of the pages that the last read covered, since the next one is likely to cover the same.
  Totals last_;
  std::size_t last_begin_ = 0;
  std::size_t last_end_ = 0;
};

}  // namespace tidegate
