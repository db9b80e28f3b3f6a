#include "runtime/finalize/table_reporter.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "base/count_text.hpp"
#include "base/display_text.hpp"
#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/json_text.hpp"
#include "base/log.hpp"
#include "runtime/finalize/partitions.hpp"
#include "runtime/finalize/sparse_log.hpp"
#include "runtime/finalize/torn_line.hpp"

namespace tidegate {
namespace {

std::string late_line(const std::string& table, const LateData& late, const Partitioning& partition) {
  // A slice's name is a key text, which is escaped already.
  const bool has_slice = late.slice && !late.slice->empty();
  const Json line = Json::object({{"table", table},
                                  {"commit", late.commit},
                                  {"partition", partition.name(late.partition)},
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
  for (const LateData& late : issues.late) add_change(commit.partition(), late.partition, commit.at, "late");
  if (late_) {
    late_->write(lines);
    late_->sync();
  }
  const std::lock_guard lock(mutex_);
  if (!is_worth_logging(status_.late_commits)) return;
  const LateData& first = issues.late.front();
  log_warning("`{}`: late data: commit {} added rows from {} to the final partition {}{} ({} so far)",
              plan_.name, commit.id, format_time(first.bounds.least),
              commit.partition().name(first.partition), issues.late.size() > 1 ? " and more" : "",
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

void TableReporter::set_slices(std::vector<SliceWatermark> slices, const std::set<std::string>& retired) {
  const std::lock_guard lock(mutex_);
  slices_ = std::move(slices);
  const auto slowest = std::ranges::min_element(slices_, {}, &SliceWatermark::watermark);
  status_.slowest_slice = slowest == slices_.end() ? "" : slowest->label();
  status_.slowest_watermark = slowest == slices_.end() ? EventTime::min() : slowest->watermark;
  status_.retired.clear();
  for (const std::string& slice : retired) status_.retired.push_back(SliceWatermark{slice}.label());
}

std::vector<SliceWatermark> TableReporter::slices() const {
  const std::lock_guard lock(mutex_);
  return slices_;
}

void TableReporter::set_unwritten_bytes(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  status_.unwritten_bytes = bytes;
}

void TableReporter::add_rescued_rows(std::uint64_t rows, const std::string& example) {
  const std::lock_guard lock(mutex_);
  status_.rescued_rows += rows;
  if (rows == 0 || !is_worth_logging(rescues_)) return;
  log_warning("`{}`: values that no column takes are kept in `_rescued`, such as {} ({} so far)", plan_.name,
              example, counted(status_.rescued_rows, "row"));
}

void TableReporter::add_change(const Partitioning& partition, EventTime start, EventTime at,
                               const char* cause) {
  const std::lock_guard lock(mutex_);
  history_.add({partition.name(start), start, partition.end(start),
                at.finite() ? at : EventTime{WallClock::system_date().nanos}, cause});
}

void TableReporter::add_forced(const std::vector<TimeSpan>& spans) {
  const std::lock_guard lock(mutex_);
  for (const TimeSpan& span : spans) history_.add_forced(span);
}

void TableReporter::merge_history(const FinalHistory& stored) {
  const std::lock_guard lock(mutex_);
  history_.merge(stored);
}

void TableReporter::clear_history() {
  const std::lock_guard lock(mutex_);
  history_ = {};
}

FinalHistory TableReporter::history() const {
  const std::lock_guard lock(mutex_);
  return history_;
}

void TableReporter::submit(FinalizeCommand command) {
  const std::lock_guard lock(mutex_);
  if (command.action != FinalizeCommand::Action::force) {
    const std::string wanted = SliceWatermark{command.slice}.label();
    std::vector<std::string> known = status_.retired;
    for (const SliceWatermark& slice : slices_) {
      if (!slice.slice.empty()) known.push_back(slice.label());
    }
    if (std::ranges::count(known, wanted) == 0) {
      throw UsageError(fmt::format("`{}` has no slice {}; it has {}", plan_.name, json_string(wanted),
                                   known.empty() ? "none" : Json::array(known).dump()));
    }
    if (wanted == SliceWatermark::unknown_label) command.slice = SliceWatermark::unknown;
  }
  commands_.push_back(std::move(command));
}

bool TableReporter::has_commands() const {
  const std::lock_guard lock(mutex_);
  return !commands_.empty();
}

std::vector<FinalizeCommand> TableReporter::take_commands() {
  const std::lock_guard lock(mutex_);
  return std::exchange(commands_, {});
}

void TableReporter::set_fault(const std::string& fault) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(status_.fault, fault) == fault) return;
  if (fault.empty()) return log_info("`{}`: the table can be used again", plan_.name);
  log_warning("`{}`: {}; trying again", plan_.name, fault);
}

FinalizeInfo TableReporter::status() const {
  const std::lock_guard lock(mutex_);
  FinalizeInfo status = status_;
  status.changed = history_.changed;
  status.forced = history_.forced;
  return status;
}

}  // namespace tidegate
