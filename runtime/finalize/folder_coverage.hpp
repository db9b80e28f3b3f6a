#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "messages/admin_response.hpp"
#include "plan/partitioning.hpp"

namespace tidegate {

/// The contents of a folder's `_COVERAGE` file, which says which partitions are whole. A watermark says only
/// how far a table has come. The coverage adds where the table begins, and its gaps: the spans of time whose
/// lines were written elsewhere, were deleted, or are being replaced.
class FolderCoverage {
 public:
  static constexpr const char* file = "_COVERAGE";
  static constexpr const char* property_suffix = ".coverage";  ///< In an Iceberg table that tidegate writes.

  explicit FolderCoverage(Partitioning partition) : partition_(std::move(partition)) {}
  /// Reads what `text()` wrote. For anything else it throws a Failure that names `path`.
  static FolderCoverage parse(std::string_view text, const std::string& path);
  std::string text() const;
  const Partitioning& partition() const { return partition_; }

  /// The start of the first whole partition; minus infinity until there is a watermark.
  EventTime begin() const { return begin_; }
  /// Moves the beginning back to the first whole partition at or after this one, unless it is already
  /// earlier.
  void begin_no_later_than(EventTime partition);

  void add_gap(TimeSpan span);
  /// Removes the span from the gaps.
  void fill(TimeSpan span);
  bool is_whole(EventTime partition) const;
  /// The spans of partitions that are not whole or come before the beginning, in order.
  std::vector<TimeSpan> missing_spans() const;

  bool operator==(const FolderCoverage&) const = default;

 private:
  Partitioning partition_;
  EventTime begin_;
  std::vector<TimeSpan> gaps_;  ///< In order, and no two touch.
};

}  // namespace tidegate
