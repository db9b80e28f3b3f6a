#pragma once

#include <algorithm>
#include <string>

#include "messages/progress.hpp"

namespace tidegate {

/// What the partitions of a slice have lost, with the source's own `complete_from` in place of the default.
/// The other partitions may not have been read yet when the slice is, so they must not count.
inline LogExtent slice_extent(const SourcePlan& source, const SourceProgress& progress,
                              std::string_view slice) {
  if (source.accepts_start) return {};
  LogExtent extent = progress.extent();
  const auto listed = source.slices.empty() ? source.slices.end() : source.slices.find(std::string(slice));
  if (listed != source.slices.end()) {
    extent = {};
    for (const std::size_t number : listed->second) {
      if (number >= progress.partitions().size()) continue;
      const EventTime complete_from = extent.complete_from;
      extent.advance(progress.partitions()[number].extent);
      extent.complete_from = std::max(extent.complete_from, complete_from);
    }
  }
  // The history has what the log has lost up to its end.
  if (extent.complete_from <= source.history.until) extent.complete_from = EventTime::min();
  if (source.complete_from.finite()) extent.complete_from = source.complete_from;
  return extent;
}

}  // namespace tidegate
