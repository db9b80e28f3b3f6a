#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "messages/admin_response.hpp"

namespace tidegate {

/// Which partitions of a folder are whole. A watermark says only how far a table has come. This says where
/// it begins, and in which spans of time lines were written elsewhere, were deleted, or are being replaced.
class FolderCoverage {
 public:
  static constexpr const char* file = "_COVERAGE";

  explicit FolderCoverage(Duration partition) : partition_(partition) {}
  /// Throws a Failure that names `path` unless the text is one that `text` gave.
  static FolderCoverage parse(std::string_view text, const std::string& path);
  std::string text() const;

  /// The start of the first whole partition; minus infinity until there is a watermark.
  EventTime begin() const { return begin_; }
  /// Makes the table begin no later than the first whole partition from this one on.
  void begin_no_later_than(EventTime partition);

  void add_gap(TimeSpan span);
  void fill(TimeSpan span);
  bool is_whole(EventTime partition) const;
  /// The stretches of partitions that are not whole or come before the beginning, in order.
  std::vector<TimeSpan> missing_spans() const;

  bool operator==(const FolderCoverage&) const = default;

 private:
  EventTime round_up(EventTime time) const;

  Duration partition_;
  EventTime begin_;
  std::vector<TimeSpan> gaps_;  ///< In order, and no two touch.
};

}  // namespace tidegate
