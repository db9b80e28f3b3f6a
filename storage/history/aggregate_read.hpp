#pragma once

#include <algorithm>
#include <span>

#include "storage/aggregate/aggregator.hpp"
#include "storage/history/history.hpp"

namespace tidegate {

inline EventTime start_of_window(const Aggregator& aggregator, const View& view) {
  const auto& window = aggregator.plan().window;
  return window ? std::max(view.first, view.last - *window + Duration{1}) : view.first;
}

inline View view_of_window(const Aggregator& aggregator, View view) {
  view.first = start_of_window(aggregator, view);
  return view;
}

/// Reads a feature's aggregates. `read(aggregator, view)` gives the result of each Aggregator, with the view
/// cut down to its window.
template <class Read>
ReadResult read_each_window(std::span<Aggregator> aggregators, const View& view, Read read) {
  ReadResult all;
  for (Aggregator& aggregator : aggregators) {
    const ReadResult result = read(aggregator, view_of_window(aggregator, view));
    all.newest = std::max(all.newest, result.newest);
    all.partial |= result.partial;
  }
  return all;
}

}  // namespace tidegate
