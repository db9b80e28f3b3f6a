#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <set>
#include <thread>

#include "runtime/feed/environment.hpp"
#include "runtime/repair/checks.hpp"
#include "runtime/repair/export_filter.hpp"
#include "runtime/repair/slice_reader.hpp"
#include "runtime/repair/span_merge.hpp"
#include "runtime/repair/store_sync.hpp"
#include "storage/history/coverage.hpp"

namespace tidegate {

/// Builds a slice's staging view. It reads the log or an export, merges in the live rows that stay, and
/// counts the keys in which each store differs from the result. It shares no mutable data with the running
/// gate, so it can run on its own thread. An error ends the replay with `Result::failure`, and never ends the
/// node.
class SliceReplay {
 public:
  /// Everything that a replay needs from the node, taken at one instant with the gate drained. `verified`,
  /// `live` and `horizons` have one element for each row set of the scope.
  struct Job {
    Coverage::Extent extent = Coverage::Extent::log;
    std::vector<std::string> files;   ///< An export's files. If there are none, the log is read.
    std::vector<ResumePoint> resume;  ///< Where to open each partition of the log.
    std::vector<SliceReader::PartitionRange> ranges;
    /// The slice's rows at the point where the ranges begin; null if the view is built from no rows.
    std::shared_ptr<const std::vector<PackedRows>> verified;
    /// The earlier exports still replace the log's records that they replaced at their swaps.
    bool keeps_exports = false;
    SliceExports exports;                 ///< The exports that the live view was built from.
    std::vector<std::int64_t> positions;  ///< Where each partition stands.
    /// In a cluster, for each row set and partition: the later rows are not in `live`, and come through the
    /// tap.
    std::vector<std::vector<Position>> arrived;
    std::vector<PackedRows> live;
    std::vector<EventTime> horizons;
    EventTime watermark;
    ArrivalTime date;

    // For `--replace`. The ranges are then read only if the live rows will not do, and there are none for a
    // pipe.
    std::optional<TimeSpan> span;
    std::vector<EventTime> dropped_before;  ///< For each row set.
    std::set<std::size_t> trimmed;          ///< The partitions that are known to have lost their start.
  };
  /// The result for one feature.
  struct Staged {
    FeatureReport report;
    std::vector<std::string> duplicate_keys;
    AggregateHazards hazards;
  };
  struct Result {
    std::vector<SliceView> views;  ///< For each row set.
    std::vector<Staged> features;
    /// The watermark reached in each partition that was read.
    std::vector<std::pair<std::size_t, EventTime>> watermarks;
    SliceExports exports;  ///< The exports that the staging view was built from.
    std::string failure;
    SpanEffects span;
    std::vector<std::string> partitions;  ///< This and the next are as in the report.
    std::uint64_t landed_ahead = 0;
  };

  /// The references must outlive this object. With `threaded`, it runs on its own thread and wakes the node
  /// when it is done.
  SliceReplay(const RepairScope& scope, const Environment& environment, Job job, bool threaded);

  /// Does a bounded amount of work, unless the replay has its own thread.
  void advance();
  bool done() const { return done_; }
  ReplayCounts counts() const;
  /// Call only when `done` is true.
  Result take_result() { return std::move(result_); }

 private:
  /// Returns false if it has to wait for its input.
  bool step();
  void open();
  bool read_some();
  void open_log(ReadOptions options);
  void open_span_log(ReadOptions options);
  /// For a reader of the log under `--replace`: throws a Failure if it began too late.
  bool has_read_enough(const SliceReader& reader) const;
  void merge_span();
  void merge();
  void merge_row_set(std::size_t rows);
  void cover_filtered_out_records();
  void keep_export();
  void supersede_exports();
  void compare_store_batch();

  const RepairScope& scope_;
  const Environment& environment_;
  Job job_;
  bool threaded_;
  std::vector<std::unique_ptr<SourceReader>> sources_;
  std::deque<std::unique_ptr<SliceReader>> readers_;
  bool is_open_ = false;
  std::vector<Coverage> coverages_;
  std::deque<SpanMerge> span_merges_;     ///< For each row set, with `--replace`.
  std::unique_ptr<ExportFilter> filter_;  ///< Null unless the log is read and the job keeps exports.
  std::vector<ExportRecord> exported_;
  bool merged_ = false;
  std::size_t features_compared_ = 0;  ///< How many features have been compared with their stores.
  std::unique_ptr<StoreWriter> store_;
  std::unique_ptr<StoreSync> sync_;
  Result result_;
  mutable std::mutex mutex_;
  ReplayCounts counts_;  ///< Guarded by `mutex_`.
  std::atomic<bool> done_ = false;
  std::jthread thread_;
};

std::string describe_lost_start(const std::string& source, std::size_t partition);

}  // namespace tidegate
