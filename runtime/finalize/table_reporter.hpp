#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "connectors/output/disk.hpp"
#include "messages/admin_response.hpp"
#include "runtime/finalize/rule.hpp"

namespace tidegate {

/// Tells people about one table: in the log, in its file of late data, and as a status.
/// Any thread may use it, but only one at a time may call `tell`.
class TableReporter {
 public:
  /// The plan must outlive it.
  explicit TableReporter(const FinalizePlan& plan) : plan_(plan), status_{plan.name} {}

  /// Opens the file, before the first `tell`. Without `keeps_earlier`, it starts empty.
  void open(Disk& disk, bool keeps_earlier);
  /// What it writes is on the disk when it returns.
  void report_commit(const TableCommit& commit, const FinalizationRule::CommitIssues& issues);
  void set_watermark(EventTime watermark);
  void set_missing_spans(std::vector<TimeSpan> spans);
  void set_slowest_slice(std::string slice);
  /// Logs a fault when it is a new one, and its end.
  void set_fault(const std::string& fault);

  FinalizeInfo status() const;

 private:
  const FinalizePlan& plan_;
  std::unique_ptr<OutputFile> late_;
  std::uint64_t unbounded_ = 0;
  std::uint64_t ahead_ = 0;
  std::uint64_t mixed_ = 0;
  mutable std::mutex mutex_;
  FinalizeInfo status_;
};

}  // namespace tidegate
