#include "runtime/finalize/marker_folder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "runtime/finalize/partitions.hpp"

namespace tidegate {
namespace {

/// In a run of empty partitions, only this many at each end are marked. Otherwise one stray time would create
/// a folder for every hour of several years.
constexpr int empty_reach = 200;

}  // namespace

EventTime parse_watermark_file(std::string_view text, const std::string& path) {
  const auto time = TimeReader({}).read(text.substr(0, text.find_first_of("\r\n")));
  if (!time) throw Failure(fmt::format("{} does not hold a time", path));
  return *time;
}

MarkerFolder::MarkerFolder(Disk& disk, std::string folder, Partitioning partition)
    : disk_(disk),
      folder_(std::move(folder)),
      partition_(std::move(partition)),
      coverage_(partition_),
      saved_coverage_(partition_) {
  history_ = FinalHistory::parse(read_whole(disk_, fmt::format("{}/{}", folder_, FinalHistory::file)).view());
  if (const std::string path = fmt::format("{}/{}", folder_, watermark_file); disk_.exists(path))
    watermark_ = parse_watermark_file(read_whole(disk_, path).view(), path);
  if (const std::string path = fmt::format("{}/{}", folder_, FolderCoverage::file); disk_.exists(path)) {
    coverage_ = saved_coverage_ = FolderCoverage::parse(read_whole(disk_, path).view(), path);
  } else if (watermark_.finite()) {
    // The first release kept no such file, so its markers tell where the table begins.
    const std::set<EventTime> listed = list_partitions(disk_, folder_, partition_);
    const auto first = std::ranges::find_if(listed, [&](EventTime start) { return is_marked(start); });
    coverage_.begin_no_later_than(first == listed.end() ? final_before() : *first);
  }
}

EventTime MarkerFolder::final_before() const {
  return partition_.start(watermark_);
}

std::string MarkerFolder::marker_of(EventTime partition) const {
  return path_in_partition(folder_, partition, partition_, success_file);
}

void MarkerFolder::save_history(const FinalHistory& history) {
  const std::string text = history.json().dump();
  if (text == history_.json().dump()) return;
  disk_.replace(fmt::format("{}/{}", folder_, FinalHistory::file), text + '\n');
  history_ = history;
}

bool MarkerFolder::has_data(EventTime partition) const {
  if (has_data_) return has_data_(partition);
  return disk_.exists(path_in_partition(folder_, partition, partition_,
                                        parquet_ ? partition_lines_file : partition_data_file));
}

void MarkerFolder::save_coverage() {
  if (coverage_ == saved_coverage_) return;
  disk_.replace(fmt::format("{}/{}", folder_, FolderCoverage::file), coverage_.text());
  saved_coverage_ = coverage_;
}

void MarkerFolder::begin_no_later_than(EventTime partition, const std::set<EventTime>& with_data) {
  for (auto start = with_data.rbegin(); start != with_data.rend(); ++start) {
    if (*start < partition && partition - *start < placeholder_time_distance) partition = *start;
  }
  coverage_.begin_no_later_than(partition);
}

void MarkerFolder::mark(EventTime partition) {
  if (!coverage_.is_whole(partition) || is_marked(partition)) return;
  if (parquet_) parquet_->write(partition);
  if (history_.is_forced(partition_.span(partition)))
    disk_.replace(path_in_partition(folder_, partition, partition_, forced_file), "");
  disk_.replace(marker_of(partition), "");
}

void MarkerFolder::mark_empty(EventTime first, EventTime end) {
  const Duration reach = empty_reach * partition_.length;
  for (EventTime next = first; next < end; next = partition_.end(next)) {
    if (next >= first + reach) next = std::max(next, partition_.start(end - reach));
    mark(next);
  }
}

void MarkerFolder::mark_all(EventTime first, EventTime end, const std::set<EventTime>& with_data) {
  for (auto start = with_data.lower_bound(first); start != with_data.end() && *start < end; ++start) {
    mark_empty(first, *start);
    mark(*start);
    first = partition_.end(*start);
  }
  mark_empty(first, end);
}

void MarkerFolder::mark_with_data(const std::set<EventTime>& with_data, EventTime end) {
  for (auto start = with_data.begin(); start != with_data.end() && *start < end; ++start) {
    if (parquet_) parquet_->write(*start);
    // A partition that was final and has been deleted must not come back as an empty one.
    if (has_data(*start)) mark(*start);
  }
}

void MarkerFolder::publish(EventTime watermark, const std::set<EventTime>& with_data) {
  const EventTime end = partition_.start(std::max(watermark, watermark_));
  if (!end.finite()) return;
  const bool is_first = !watermark_.finite();
  const EventTime began = is_first ? end : coverage_.begin();
  // A table that has only a watermark yet begins with the partition that leads up to it.
  begin_no_later_than(is_first && with_data.empty() ? partition_.start(watermark - Duration{1}) : began,
                      with_data);
  if (!with_data.empty() && coverage_.begin().finite())
    mark_all(coverage_.begin(), std::min(began, end), with_data);
  if (!is_first) mark_all(final_before(), end, with_data);
  mark_with_data(with_data, end);
  save_coverage();
  if (watermark <= watermark_) return;
  disk_.replace(fmt::format("{}/{}", folder_, watermark_file), format_time(watermark) + '\n');
  watermark_ = watermark;
}

void MarkerFolder::add_gap(TimeSpan span) {
  coverage_.add_gap(span);
  save_coverage();
}

void MarkerFolder::fill(const std::vector<TimeSpan>& spans, const std::set<EventTime>& with_data) {
  // Only former gaps are marked. The other partitions have their markers, or were deleted after they got
  // them.
  const std::vector<TimeSpan> lacked = coverage_.missing_spans();
  for (const TimeSpan& span : spans) coverage_.fill(span);
  if (coverage_.begin().finite()) {
    begin_no_later_than(coverage_.begin(), with_data);
    for (const auto& [from, to] : spans) {
      const EventTime first = partition_.round_up(from);
      const EventTime end = std::min(partition_.start(to), final_before());
      for (const TimeSpan& gap : lacked)
        mark_all(std::max({first, gap.from, coverage_.begin()}), std::min(end, gap.to), with_data);
      // A partition that the span cuts may have been given its other part earlier.
      if (first.finite()) mark_with_data({partition_.before(first)}, final_before());
      if (end.finite()) mark_with_data({end}, final_before());
    }
    mark_with_data(with_data, final_before());
    for (const EventTime partition : std::exchange(unmarked_, {})) mark(partition);
  }
  save_coverage();
}

void MarkerFolder::unmark(EventTime partition) {
  if (!partition.finite() || !is_marked(partition)) return;
  disk_.remove(marker_of(partition));
  unmarked_.insert(partition);
}

void MarkerFolder::remove_all() {
  disk_.remove(fmt::format("{}/{}", folder_, watermark_file));
  watermark_ = {};
  for (const EventTime partition : list_partitions(disk_, folder_, partition_)) {
    unmark(partition);
    if (!history_.forced.empty())
      disk_.remove(path_in_partition(folder_, partition, partition_, forced_file));
  }
  disk_.remove(fmt::format("{}/{}", folder_, FinalHistory::file));
  history_ = {};
  disk_.remove(fmt::format("{}/{}", folder_, FolderCoverage::file));
  coverage_ = saved_coverage_ = FolderCoverage(partition_);
  unmarked_.clear();
}

}  // namespace tidegate
