#pragma once

#include <algorithm>
#include <span>

#include "storage/aggregate/aggregator.hpp"
#include "storage/history/history.hpp"

namespace tidegate {

/// Reads a feature's aggregates. `read(aggregator, view)` gives the result of each Aggregator, with the view
/// cut down to its window.
template <class Read>
ReadResult read_each_window(std::span<Aggregator> aggregators, const View& view, Read read) {
  ReadResult all;
  for (Aggregator& aggregator : aggregators) {
    View own = view;
    if (const auto& window = aggregator.plan().window)
      own.first = std::max(view.first, view.last - *window + Duration{1});
    const ReadResult result = read(aggregator, own);
    all.newest = std::max(all.newest, result.newest);
    all.partial |= result.partial;
  }
  return all;
}

}  // namespace tidegate
