#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "storage/aggregate/aggregator.hpp"
#include "storage/history/view.hpp"

namespace tidegate {

/// Where one key's `distinct(x, cap)` last reached its cap. Rows of an `append` source stay, so every read
/// that covers that span of time reaches it too, and need not look at a row.
class ReachedCaps {
 public:
  /// The rows from `first` to `last` must be on time.
  void note(const Aggregator& aggregator, EventTime first, EventTime last) {
    std::erase_if(spans_, [&](const CappedSpan& span) { return span.aggregator == &aggregator; });
    spans_.push_back({&aggregator, first, last});
  }

  bool is_reached(const Aggregator& aggregator, const View& view) const {
    return std::ranges::any_of(spans_, [&](const CappedSpan& span) {
      return span.aggregator == &aggregator && view.first <= span.first && span.last < view.last;
    });
  }

  Value finish(const AggregateCall& call) const {
    return Value::of_integer(static_cast<std::int64_t>(call.limit));
  }

 private:
  struct CappedSpan {
    const Aggregator* aggregator;
    EventTime first;
    EventTime last;
  };

  std::vector<CappedSpan> spans_;
};

}  // namespace tidegate
