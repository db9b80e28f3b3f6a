#pragma once

#include <set>
#include <vector>

#include "runtime/finalize/marker_folder.hpp"
#include "runtime/finalize/partitioned_output.hpp"

namespace tidegate {

/// Manages the markers of a replay that replaces a range of time in a folder that holds other lines too. The
/// range is a gap in the folder's coverage until the replay has ended, so an interrupted replay leaves no
/// marker over missing lines.
class Backfill {
 public:
  /// The references must outlive this object.
  Backfill(const FinalizePlan& table, Disk& disk, MarkerFolder& markers, TimeSpan range)
      : table_(table), disk_(disk), markers_(markers), range_(range) {}

  TimeSpan range() const { return range_; }
  /// Removes the range's markers, and then its lines.
  void clear(PartitionedOutput& output);
  /// Closes the gap for the span that the input covered. Call it once all lines are on the disk. `has_lost`
  /// says that the backfill removed lines which its input no longer holds.
  void finish(TimeSpan input, bool has_lost, const std::set<EventTime>& with_data);

 private:
  const FinalizePlan& table_;
  Disk& disk_;
  MarkerFolder& markers_;
  TimeSpan range_;
  /// Spans before the range whose partitions were whole, but hold lines of the range because the table has a
  /// `column`.
  std::vector<TimeSpan> reopened_;
};

}  // namespace tidegate
