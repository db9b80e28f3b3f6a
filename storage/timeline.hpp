#pragma once

#include <memory>
#include <span>
#include <vector>

#include "storage/small_bytes.hpp"
#include "storage/summary.hpp"

namespace tidegate {

/// One key's rows in time order. A range folds in time that grows with the logarithm of its length,
/// through a tree of summaries that is built as reads need it.
class Timeline {
 public:
  struct Point {
    EventTime time;
    Payload cells;
  };

  std::span<const Point> points() const { return points_; }
  bool full() const { return points_.size() == points_.capacity(); }
  /// How many rows are not after `time`.
  std::size_t count_up_to(EventTime time) const;

  void add(EventTime time, std::string_view cells);
  void merge(std::span<Point> more);
  void drop_first(std::size_t count);
  void shrink();

  /// Adds the rows with `first <= time <= last`.
  void fold(EventTime first, EventTime last, Aggregator& aggregator);

 private:
  /// Each node of level 0 sums up this many rows, and each higher one this many nodes.
  static constexpr std::size_t fan_out = 8;
  using Levels = std::vector<std::vector<Summary>>;

  void forget_summaries_from(std::size_t place);
  void build_up_to(std::size_t end, const std::vector<Column>& columns);

  std::vector<Point> points_;
  std::unique_ptr<Levels> levels_;  ///< Each level covers a prefix of the one below. Null for short ranges.
};

}  // namespace tidegate
