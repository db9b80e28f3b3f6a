#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "connectors/output/disk.hpp"
#include "runtime/finalize/final_history.hpp"
#include "runtime/finalize/folder_coverage.hpp"
#include "runtime/finalize/parquet_partitions.hpp"

namespace tidegate {

/// Writes the files that a folder's readers wait for: `_SUCCESS` in each partition that is final and whole,
/// `_FORCED`, `_CHANGES`, `_COVERAGE` and `_WATERMARK`. One thread may use it at a time. Disk errors are
/// thrown as Failures.
class MarkerFolder {
 public:
  static constexpr const char* success_file = "_SUCCESS";
  static constexpr const char* forced_file = "_FORCED";
  static constexpr const char* watermark_file = "_WATERMARK";

  /// Reads the folder, and writes nothing. The disk must outlive this object.
  MarkerFolder(Disk& disk, std::string folder, Partitioning partition);

  /// From now on, a final partition gets its Parquet file before its marker.
  void write_parquet(ParquetPartitions files) { parquet_.emplace(std::move(files)); }

  /// For a table whose partitions have other files than one of lines.
  void find_data_with(std::function<bool(EventTime partition)> has_data) { has_data_ = std::move(has_data); }

  const FinalHistory& history() const { return history_; }
  /// Call it before the `publish` that marks forced partitions.
  void save_history(const FinalHistory& history);

  /// The watermark in `_WATERMARK`; minus infinity if there is no such file.
  EventTime watermark() const { return watermark_; }
  /// The start of the first partition that is not final.
  EventTime final_before() const;
  const FolderCoverage& coverage() const { return coverage_; }
  bool is_marked(EventTime partition) const { return disk_.exists(marker_of(partition)); }

  /// Marks the partitions that `watermark` makes final, and then writes the watermark if it is higher than
  /// the file's. `with_data` lists the partitions that have data and may lack a marker.
  void publish(EventTime watermark, const std::set<EventTime>& with_data);

  /// From now on, no partition that touches the span gets a marker. The gap is on the disk when this returns.
  void add_gap(TimeSpan span);
  /// Closes the gaps in spans that a backfill has written, and marks the partitions that are then final and
  /// whole.
  void fill(const std::vector<TimeSpan>& spans, const std::set<EventTime>& with_data);
  void unmark(EventTime partition);
  /// Removes the watermark first, and then the markers and the coverage.
  void remove_all();

 private:
  std::string marker_of(EventTime partition) const;
  void begin_no_later_than(EventTime partition, const std::set<EventTime>& with_data);
  void save_coverage();
  bool has_data(EventTime partition) const;
  void mark(EventTime partition);
  void mark_empty(EventTime first, EventTime end);
  void mark_with_data(const std::set<EventTime>& with_data, EventTime end);
  void mark_all(EventTime first, EventTime end, const std::set<EventTime>& with_data);

  Disk& disk_;
  std::string folder_;
  Partitioning partition_;
  std::optional<ParquetPartitions> parquet_;
  std::function<bool(EventTime partition)> has_data_;
  FinalHistory history_;
  EventTime watermark_;
  FolderCoverage coverage_;
  FolderCoverage saved_coverage_;
  std::set<EventTime> unmarked_;  ///< Partitions that this run unmarked. `fill` marks them again.
};

/// The time in a watermark file's text. Throws a Failure that names `path` if there is none.
EventTime parse_watermark_file(std::string_view text, const std::string& path);

}  // namespace tidegate
