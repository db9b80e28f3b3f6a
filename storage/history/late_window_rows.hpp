#pragma once

#include <absl/container/btree_map.h>

#include "storage/aggregate/span_index.hpp"
#include "storage/history/lazy_indexes.hpp"
#include "storage/history/versions.hpp"

namespace tidegate {

/// The late rows of one key of a window history. They are kept apart, since a read may cover their time and
/// still not see them.
class LateWindowRows {
 public:
  bool empty() const { return rows_.empty(); }
  void add(const Stamp& stamp, std::string_view cells);
  /// Adds the rows that the view sees.
  void fold(const FeaturePlan& feature, const View& view, Aggregator& aggregator);

  template <class Visit>
  void for_each(Visit visit) const {
    for (const auto& [place, row] : rows_) visit(row);
  }
  /// Removes the rows that every read from `horizon` on sees, and shows each to `take`.
  template <class Take>
  void take_settled(const View& horizon, Take take) {
    const std::size_t settled = absl::erase_if(rows_, [&](const auto& late) {
      if (!horizon.sees(late.second.stamp)) return false;
      take(late.second);
      return true;
    });
    if (settled > 0) indexes_ = {};
  }

 private:
  void fold_own_log(const View& view, Aggregator& aggregator) const;

  absl::btree_multimap<std::pair<std::uint32_t, Position>, Version> rows_;  ///< By their place in the log.
  LazyIndexes<SpanIndex> indexes_;
};

}  // namespace tidegate
