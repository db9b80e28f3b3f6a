#pragma once

#include <memory>

#include "storage/aggregate/aggregator.hpp"
#include "storage/aggregate/timeline.hpp"
#include "storage/history/late_window_rows.hpp"
#include "storage/history/lazy_indexes.hpp"
#include "storage/history/window_block.hpp"

namespace tidegate {

/// The timelines of one key of a window history: one for each Aggregator that needs rows, once it has often
/// read many. They hold copies, so it is nothing to them when rows are sorted, settled or folded.
class KeyTimelines {
 public:
  /// All that the history has of the key.
  struct Rows {
    const WindowBlock& block;
    const LateWindowRows& late;
    const Summary* folded;  ///< Null if there are none.
  };

  /// A timeline that has started the read, or null if the read has to visit its `visited` rows.
  Timeline* for_read(const Aggregator& aggregator, const View& view, const Rows& rows, std::size_t visited);
  /// Call for each new row.
  void add(const Stamp& stamp, std::string_view cells);
  /// Call when rows have been dropped. A timeline goes once they are most of what it holds.
  void note_dropped(std::size_t dropped, std::size_t left);

 private:
  struct Index {
    std::unique_ptr<Timeline> timeline;
    std::size_t column = 0;
  };

  void fill(Index& index, const Aggregator& aggregator, ReadScope scope, const Rows& rows);

  LazyIndexes<Index> indexes_;
  std::size_t folded_values_ = 0;  ///< How many the timelines began with.
  std::size_t dropped_ = 0;
};

}  // namespace tidegate
