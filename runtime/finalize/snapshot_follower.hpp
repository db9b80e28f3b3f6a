#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/iceberg/manifests.hpp"
#include "runtime/finalize/table_reporter.hpp"

namespace tidegate {

/// Throws a ConfigError if the settings do not fit the table.
iceberg::TrackedColumns tracked_columns(const FinalizePlan& plan, const iceberg::TableMetadata& table);
/// The rows that a snapshot added. The commit has no time yet.
TableCommit commit_of_snapshot(const FinalizePlan& plan, iceberg::FileIO& storage,
                               const iceberg::TableMetadata& table, const iceberg::Snapshot& snapshot,
                               const iceberg::TrackedColumns& columns);

/// Turns the snapshots of an Iceberg table's main branch into commits for a `FinalizationRule`. It keeps its
/// progress in a table property beside the watermark, so it needs no state directory. Only one thread may use
/// it.
class SnapshotFollower {
 public:
  /// The references must outlive this object. `property` names the watermark's property.
  SnapshotFollower(const FinalizePlan& plan, const std::string& property, TableReporter& report,
                   HttpClient& http);

  /// Reads the new snapshots, and returns the watermark that they allow. `published` is the watermark that
  /// readers knew when they were committed. After a Failure, the next call resumes where this one stopped.
  EventTime catch_up(const iceberg::TableMetadata& table, EventTime published);

  /// Adds the progress property to `updates` if they will be written anyway, or if late data would otherwise
  /// be reported twice.
  void add_progress(const iceberg::TableMetadata& table, iceberg::Properties& updates);

  /// Call once the table has the progress.
  void report_slices() const { report_.set_slices(rule_.slices(), rule_.retired()); }

 private:
  struct SnapshotRef {
    std::int64_t id = 0;
    std::int64_t order = 0;
  };
  using Snapshots = std::vector<const iceberg::Snapshot*>;

  void restore(const iceberg::TableMetadata& table);
  /// Returns the snapshots after the last one seen, oldest first.
  Snapshots find_unseen(const iceberg::TableMetadata& table);
  void read_history(const iceberg::TableMetadata& table, const iceberg::TrackedColumns& columns);
  /// Makes the rule expect every slice that has rows in the table, even if the snapshots that added them have
  /// expired.
  void expect_live_slices(const iceberg::TableMetadata& table, const iceberg::TrackedColumns& columns);
  /// Returns a commit's time, corrected if the writer's clock put it before its parent's or in the future.
  EventTime advance_clock(const iceberg::Snapshot& snapshot);
  void add_snapshot(const iceberg::Snapshot& snapshot, TableCommit commit, bool reports);
  void take_declared_watermark(const iceberg::Snapshot& snapshot, bool is_empty);

  const FinalizePlan& plan_;
  std::string progress_property_;
  TableReporter& report_;
  iceberg::FileIO storage_;
  FinalizationRule rule_;
  bool has_started_ = false;
  bool has_missed_snapshots_ = false;
  std::optional<SnapshotRef> seen_;
  EventTime last_commit_at_;
  bool has_unsaved_reports_ = false;
  std::string last_written_;
  std::uint64_t bad_watermarks_ = 0;
};

}  // namespace tidegate
