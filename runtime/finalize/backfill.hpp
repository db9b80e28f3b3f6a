#pragma once

#include <set>
#include <vector>

#include "runtime/finalize/marker_folder.hpp"
#include "runtime/finalize/partitioned_output.hpp"

namespace tidegate {

/// A replay that replaces a range of time in a folder that holds other lines too. The range is a gap in the
/// folder's coverage until the replay has ended, so one that is interrupted leaves no marker over missing
/// lines.
class Backfill {
 public:
  /// The references must outlive it.
  Backfill(const FinalizePlan& table, Disk& disk, MarkerFolder& markers, TimeSpan range)
      : table_(table), disk_(disk), markers_(markers), range_(range) {}

  TimeSpan range() const { return range_; }
  /// Takes back the range's markers, and removes its lines.
  void clear(PartitionedOutput& output);
  /// Once all its lines are on the disk. Its input speaks only of the time in `input`. With
  /// `has_lost`, it has removed lines that its input no longer holds.
  void finish(TimeSpan input, bool has_lost, const std::set<EventTime>& with_data);

 private:
  const FinalizePlan& table_;
  Disk& disk_;
  MarkerFolder& markers_;
  TimeSpan range_;
  /// Partitions outside the range that were whole, and have lines of it by their `column`.
  std::vector<TimeSpan> reopened_;
};

}  // namespace tidegate
