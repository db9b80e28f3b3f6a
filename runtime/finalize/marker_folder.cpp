#include "runtime/finalize/marker_folder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "messages/failure.hpp"
#include "runtime/finalize/partitions.hpp"

namespace tidegate {
namespace {

/// Of a stretch of empty partitions, so many at each end are marked: one stray time must not make a
/// folder for every hour since 1970.
constexpr int empty_reach = 200;

}  // namespace

EventTime parse_watermark_file(std::string_view text, const std::string& path) {
  const auto time = TimeReader({}).read(text.substr(0, text.find_first_of("\r\n")));
  if (!time) throw Failure(fmt::format("{} does not hold a time", path));
  return *time;
}

MarkerFolder::MarkerFolder(Disk& disk, std::string folder, Duration partition)
    : disk_(disk), folder_(std::move(folder)), partition_(partition) {
  const std::string path = fmt::format("{}/{}", folder_, watermark_file);
  if (!disk_.exists(path)) return;
  Bytes text;
  disk_.open(path)->read_at(0, 2 * max_time_length, text);
  watermark_ = parse_watermark_file(text.view(), path);
}

std::string MarkerFolder::marker_of(EventTime partition) const {
  return fmt::format("{}/{}/{}", folder_, partition_name(partition, partition_), success_file);
}

void MarkerFolder::mark(EventTime partition) {
  if (const std::string path = marker_of(partition); !disk_.exists(path)) disk_.replace(path, "");
}

void MarkerFolder::mark_empty(EventTime first, EventTime end) {
  const Duration reach = empty_reach * partition_;
  for (EventTime next = first; next < end; next = next + partition_) {
    if (next == first + reach) next = std::max(next, end - reach);
    mark(next);
  }
}

void MarkerFolder::publish(EventTime watermark, const std::set<EventTime>& used, EventTime from) {
  if (!watermark.finite()) return;
  const EventTime end = partition_start(watermark, partition_);
  // The first partition that may be empty and unmarked.
  EventTime next = watermark_.finite() ? partition_start(watermark_, partition_) : EventTime::max();
  const EventTime first_whole = partition_start(from + (partition_ - Duration{1}), partition_);
  for (auto partition = used.begin(); partition != used.end() && *partition < end; ++partition) {
    mark_empty(std::max(next, first_whole), *partition);
    if (*partition >= first_whole) mark(*partition);
    next = next.finite() ? std::max(next, *partition + partition_) : *partition + partition_;
  }
  mark_empty(std::max(next, first_whole), end);
  if (watermark <= watermark_) return;
  disk_.replace(fmt::format("{}/{}", folder_, watermark_file), format_time(watermark) + '\n');
  watermark_ = watermark;
}

void MarkerFolder::withdraw(const std::set<EventTime>& used) {
  std::set<EventTime> anchors = used;
  if (watermark_.finite()) anchors.insert(partition_start(watermark_, partition_));
  disk_.remove(fmt::format("{}/{}", folder_, watermark_file));
  watermark_ = {};
  // Marked partitions lie in unbroken stretches, next to data or to the watermark.
  const auto unmark = [&](EventTime partition) {
    const bool was_marked = partition.finite() && disk_.exists(marker_of(partition));
    if (was_marked) disk_.remove(marker_of(partition));
    return was_marked;
  };
  for (const EventTime anchor : anchors) {
    unmark(anchor);
    for (const Duration step : {partition_, -partition_}) {
      for (EventTime next = anchor + step; unmark(next);) next = next + step;
    }
  }
}

}  // namespace tidegate
