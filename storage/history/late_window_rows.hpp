#pragma once

#include <absl/container/btree_map.h>

#include "storage/aggregate/span_index.hpp"
#include "storage/history/lazy_indexes.hpp"
#include "storage/history/versions.hpp"

namespace tidegate {

/// What an index answers of a view, to which `LateWindowRows::for_each_seen_early` adds the rest.
inline View without_late_through(View view) {
  view.late_through = {};
  return view;
}

/// The late rows of one key of a window history. They are kept apart, since a read may cover their time and
/// still not see them.
class LateWindowRows {
 public:
  bool empty() const { return rows_.empty(); }
  std::size_t size() const { return rows_.size(); }
  void add(const Stamp& stamp, std::string_view cells);
  /// Adds the rows that the view sees.
  void fold(const FeaturePlan& feature, const View& view, Aggregator& aggregator);

  template <class Visit>
  void for_each(Visit visit) const {
    for (const auto& [place, row] : rows_) visit(row);
  }
  /// Visits the rows that the view sees before they are visible: by the trigger's own log, or in a
  /// correction.
  template <class Visit>
  void for_each_seen_early(const View& view, Visit visit) const {
    for (std::uint32_t partition = 0; partition < view.late_through.size(); ++partition) {
      if (partition != view.own_partition)
        visit_back_from(partition, view.late_through[partition], view, visit);
    }
    const bool is_corrected = view.own_partition < view.late_through.size();
    visit_back_from(
        view.own_partition,
        std::max(view.own_position, is_corrected ? view.late_through[view.own_partition] : Position{}), view,
        visit);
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
  /// Those rows are the last up to this position, since within a partition visible-from never goes back.
  template <class Visit>
  void visit_back_from(std::uint32_t partition, Position position, const View& view, Visit& visit) const {
    if (position == Position{}) return;
    for (auto late = rows_.upper_bound({partition, position}); late != rows_.begin();) {
      const Version& row = (--late)->second;
      if (row.stamp.partition != partition || row.stamp.visible <= view.visible_by) return;
      if (row.stamp.time >= view.first && view.reaches(row.stamp)) visit(row);
    }
  }

  absl::btree_multimap<std::pair<std::uint32_t, Position>, Version> rows_;  ///< By their place in the log.
  LazyIndexes<SpanIndex> indexes_;
};

}  // namespace tidegate
