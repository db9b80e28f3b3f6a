#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <thread>

#include "runtime/feed/environment.hpp"
#include "runtime/repair/checks.hpp"
#include "runtime/repair/export_filter.hpp"
#include "runtime/repair/slice_reader.hpp"
#include "runtime/repair/store_sync.hpp"
#include "storage/history/coverage.hpp"

namespace tidegate {

/// Builds a slice's staging view: it reads the log or an export, adds the live rows that stay, and holds
/// the stores against the result. It shares nothing that changes with the running gate. A fault ends it
/// with a `failure`, and never ends the node.
class SliceReplay {
 public:
  /// All that it needs of the node, taken at one cut. Vectors of rows and times are by the scope's features.
  struct Job {
    Coverage::Extent extent = Coverage::Extent::log;
    std::vector<std::string> files;   ///< Instead of the next two.
    std::vector<ResumePoint> resume;  ///< For every partition.
    std::vector<SliceReader::PartitionRange> ranges;
    /// The slice where the stretches begin, or null.
    std::shared_ptr<const std::vector<PackedRows>> verified;
    bool keeps_exports = false;           ///< They stand in for the log's records that they replaced.
    SliceExports exports;                 ///< The live view's.
    std::vector<std::int64_t> positions;  ///< Where each partition stands.
    std::vector<PackedRows> live;
    std::vector<EventTime> horizons;
    EventTime watermark;
    ArrivalTime date;
  };
  struct Staged {
    SliceView view;
    FeatureReport report;
    std::vector<std::string> duplicate_keys;
    AggregateHazards hazards;
  };
  struct Result {
    std::vector<Staged> features;
    std::vector<std::pair<std::size_t, EventTime>> watermarks;  ///< For each partition that was read.
    SliceExports exports;                                       ///< Those that the staging view rests on.
    std::string failure;
  };

  /// The references must outlive it. With `threaded` it runs by itself, and wakes the node when it is done.
  SliceReplay(const RepairScope& scope, const Environment& environment, Job job, bool threaded);

  /// Does a bounded amount of work, unless it has a thread.
  void advance();
  bool done() const { return done_; }
  ReplayCounts counts() const;
  /// Once it is done.
  Result take_result() { return std::move(result_); }

 private:
  /// Returns false if it has to wait for its input.
  bool step();
  void open();
  bool read_some();
  void open_log(ReadOptions options);
  void merge();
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
  std::vector<Coverage> coverages_;
  std::unique_ptr<ExportFilter> filter_;  ///< For the log, if the job keeps exports.
  std::vector<ExportRecord> exported_;
  bool merged_ = false;
  std::size_t features_compared_ = 0;  ///< Features whose store has been looked at.
  std::unique_ptr<StoreWriter> store_;
  std::unique_ptr<StoreSync> sync_;
  Result result_;
  mutable std::mutex mutex_;
  ReplayCounts counts_;  ///< Under the mutex.
  std::atomic<bool> done_ = false;
  std::jthread thread_;
};

}  // namespace tidegate
