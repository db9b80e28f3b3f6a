#include "runtime/finalize/table_reporter.hpp"

#include <algorithm>

#include "base/display_text.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "runtime/finalize/partitions.hpp"
#include "runtime/finalize/sparse_log.hpp"
#include "runtime/finalize/torn_line.hpp"

namespace tidegate {
namespace {

std::string late_line(const std::string& table, const LateData& late, Duration partition) {
  // A slice's name is a key text, which is escaped already.
  const bool has_slice = late.slice && !late.slice->empty();
  const Json line = Json::object({{"table", table},
                                  {"commit", late.commit},
                                  {"partition", partition_name(late.partition, partition)},
                                  {"slice", has_slice ? Json::raw('"' + *late.slice + '"') : Json()},
                                  {"rows", late.bounds.rows > 0 ? Json(late.bounds.rows) : Json()},
                                  {"min_time", Json::raw(time_json(late.bounds.least))},
                                  {"max_time", Json::raw(time_json(late.bounds.greatest))},
                                  {"watermark", Json::raw(time_json(late.watermark))}});
  return line.dump() + '\n';
}

}  // namespace

void TableReporter::open(Disk& disk, bool keeps_earlier) {
  if (!plan_.late.empty()) late_ = disk.open(plan_.late);
  if (!late_ || !late_->is_stored()) return;
  if (!keeps_earlier) late_->truncate(0);
  drop_torn_line(*late_);
}

void TableReporter::report_commit(const TableCommit& commit, const FinalizationRule::CommitIssues& issues) {
  if (issues.lacks_bounds && is_worth_logging(unbounded_)) {
    log_warning("`{}`: commit {} does not say which event times it holds, so {}", plan_.name, commit.id,
                plan_.rules.strategy == Strategy::statistics ? "it holds the watermark back"
                                                             : "late data in it goes unreported");
  }
  if (issues.is_ahead && plan_.rules.strategy == Strategy::statistics && is_worth_logging(ahead_)) {
    log_warning(
        "`{}`: commit {} has times in its own future, which do not count; if they are right, set "
        "`max_ahead` to how far ahead they can be",
        plan_.name, commit.id);
  }
  if (issues.mixes_slices && is_worth_logging(mixed_)) {
    log_warning(
        "`{}`: commit {} has files that hold several slices, or do not say which, and these cannot "
        "move the watermark. Partition the table by `{}`, or write one file for each slice, and list the "
        "slices as `slices`; or send heartbeats; or remove `slice` to finalize the table as a whole",
        plan_.name, commit.id, plan_.slice);
  }
  if (issues.late.empty()) return;
  std::string lines;
  for (const LateData& late : issues.late) lines += late_line(plan_.name, late, commit.partition());
  if (late_) {
    late_->write(lines);
    late_->sync();
  }
  const std::lock_guard lock(mutex_);
  if (!is_worth_logging(status_.late_commits)) return;
  const LateData& first = issues.late.front();
  log_warning("`{}`: late data: commit {} added rows from {} to the final partition {}{} ({} so far)",
              plan_.name, commit.id, format_time(first.bounds.least),
              partition_name(first.partition, commit.partition()), issues.late.size() > 1 ? " and more" : "",
              status_.late_commits);
}

void TableReporter::set_watermark(EventTime watermark) {
  const std::lock_guard lock(mutex_);
  status_.watermark = std::max(status_.watermark, watermark);
}

void TableReporter::set_missing_spans(std::vector<TimeSpan> spans) {
  const std::lock_guard lock(mutex_);
  status_.lacking = std::move(spans);
}

void TableReporter::set_slowest_slice(std::string slice) {
  const std::lock_guard lock(mutex_);
  status_.slowest_slice = std::move(slice);
}

void TableReporter::set_fault(const std::string& fault) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(status_.fault, fault) == fault) return;
  if (fault.empty()) return log_info("`{}`: the table can be used again", plan_.name);
  log_warning("`{}`: {}; trying again", plan_.name, fault);
}

FinalizeInfo TableReporter::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

}  // namespace tidegate
