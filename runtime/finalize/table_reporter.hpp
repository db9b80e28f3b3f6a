#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "connectors/output/disk.hpp"
#include "messages/admin_response.hpp"
#include "runtime/finalize/final_history.hpp"
#include "runtime/finalize/rule.hpp"

namespace tidegate {

/// Reports on one table: in the log, in its file of late data, and as a status. Any thread may use it, but
/// only one at a time may call `report_commit`.
class TableReporter {
 public:
  /// The plan must outlive this object.
  explicit TableReporter(const FinalizePlan& plan) : plan_(plan), status_{plan.name} {}

  /// Opens the file of late data, before the first `report_commit`. Without `keeps_earlier`, the file is
  /// emptied.
  void open(Disk& disk, bool keeps_earlier);
  /// Logs a commit's issues. Its late data is on the disk when this returns.
  void report_commit(const TableCommit& commit, const FinalizationRule::CommitIssues& issues);
  void set_watermark(EventTime watermark);
  void set_missing_spans(std::vector<TimeSpan> spans);
  void set_slices(std::vector<SliceWatermark> slices, const std::set<std::string>& retired);
  std::vector<SliceWatermark> slices() const;
  void set_unwritten_bytes(std::uint64_t bytes);
  void add_rescued_rows(std::uint64_t rows, const std::string& example);

  /// `report_commit` adds the partitions of late data itself. An infinite `at` stands for now.
  void add_change(const Partitioning& partition, EventTime start, EventTime at, const char* cause);
  void add_forced(const std::vector<TimeSpan>& spans);
  void merge_history(const FinalHistory& stored);
  void clear_history();
  FinalHistory history() const;

  /// Queues a command for whoever has the table's rule. Throws a UsageError for a slice that is not known.
  void submit(FinalizeCommand command);
  bool has_commands() const;
  std::vector<FinalizeCommand> take_commands();

  /// Logs the fault if it differs from the last one. An empty string says that the fault is over.
  void set_fault(const std::string& fault);

  FinalizeInfo status() const;
  const FinalizePlan& plan() const { return plan_; }

 private:
  const FinalizePlan& plan_;
  std::unique_ptr<OutputFile> late_;
  std::uint64_t unbounded_ = 0;
  std::uint64_t ahead_ = 0;
  std::uint64_t mixed_ = 0;
  std::uint64_t rescues_ = 0;
  mutable std::mutex mutex_;
  FinalizeInfo status_;
  std::vector<SliceWatermark> slices_;
  FinalHistory history_;
  std::vector<FinalizeCommand> commands_;
};

}  // namespace tidegate
