#include "runtime/finalize/partitioned_output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/trim.hpp"
#include "messages/outputs.hpp"
#include "runtime/finalize/partitions.hpp"

namespace tidegate {

PartitionedOutput::PartitionedOutput(const Plan& plan, const FinalizePlan& table, std::size_t output,
                                     Disk& disk, bool durable)
    : disk_(disk),
      partition_(table.partition),
      has_column_(!table.column.empty()),
      keeps_order_(output >= output::first_feature),
      times_(plan, table, output),
      files_(disk, table.folder, table.partition, durable),
      commit_(table.partition) {}

void PartitionedOutput::add_to_commit(LineTimes::Place place) {
  commit_.add(std::move(place.slice), {place.time, place.time, 1, place.own_time});
}

bool PartitionedOutput::was_written(const LineTimes::Place& place) const {
  return place.own_time < written_.before && (written_.positions.empty() || times_.is_among(place, written_));
}

bool PartitionedOutput::was_backfilled(std::string_view line, EventTime partition) {
  auto known = backfilled_.find(partition);
  if (known == backfilled_.end()) {
    // A partition that this run is the first to rewrite gets an empty list, and keeps it.
    known = backfilled_.try_emplace(partition).first;
    const std::string path = files_.path_of(partition);
    if (files_.is_rewritten(partition) && disk_.exists(path)) {
      for_each_line_of(*disk_.open(path), 0,
                       [&](std::string_view old) { known->second.push_back(times_.identity(old)); });
      std::ranges::sort(known->second);
    }
  }
  return !known->second.empty() && std::ranges::binary_search(known->second, times_.identity(line));
}

void PartitionedOutput::add(std::string_view line, LineTimes::Place place) {
  if (!place.time.finite()) return;
  oldest_line_time_ = std::min(oldest_line_time_, place.own_time);
  if (!range_.contains(place.own_time)) return;
  const EventTime partition = partition_.start(place.time);
  const bool is_final = partition < files_.final_before();
  if (is_final && was_written(place) && files_.is_deleted(partition)) return;
  const bool is_there = was_backfilled(line, partition);
  if (!is_there || !is_final) add_to_commit(std::move(place));
  if (is_there) return;
  if (keeps_order_ && partition != last_partition_) {
    flush();
    files_.sync(std::exchange(last_partition_, partition));
  }
  unwritten_[partition].append(line);
}

void PartitionedOutput::take(const SharedOutput& records) {
  for (std::size_t record = 0; record < records->size(); ++record) {
    const std::string_view line =
        records->lines().substr(records->offset(record), records->line(record).size() + 1);
    LineTimes::Place place = times_.place_of(*records, record);
    if (const OutputBatch::Kind kind = records->label(record).kind; kind >= OutputBatch::Kind::revision) {
      revisions_[partition_.start(place.time)][windows_.of(line)] =
          kind == OutputBatch::Kind::revision ? line : "";
    } else {
      add(line, std::move(place));
    }
  }
  flush();
}

void PartitionedOutput::write(std::string_view lines) {
  while (!lines.empty()) {
    const std::string_view line = take_line(lines);
    add(line, times_.read(line));
  }
  flush();
}

void PartitionedOutput::flush() {
  for (const auto& [partition, lines] : std::exchange(unwritten_, {})) files_.write(partition, lines.view());
}

void PartitionedOutput::add_recovered_lines(const OutputFile& file, std::uint64_t from) {
  for_each_line_of(file, from, [&](std::string_view line) {
    LineTimes::Place place = times_.read(line);
    // After a restore from a backup, a final partition has lines that came in time or were already reported
    // as late. Those do not count again.
    if (place.time.finite() && (place.time >= files_.final_before() || !was_written(place)))
      add_to_commit(std::move(place));
  });
}

EventTime PartitionedOutput::latest_in(const OutputFile& file, std::uint64_t from) {
  EventTime latest;
  for_each_line_of(file, from,
                   [&](std::string_view line) { latest = std::max(latest, times_.read(line).own_time); });
  return latest;
}

void PartitionedOutput::start_backfill(TimeSpan range) {
  range_ = range;
  files_.start_backfill();
}

std::set<EventTime> PartitionedOutput::oldest_in_range() {
  std::set<EventTime> times;
  for (const EventTime partition : files_.all()) {
    if (!has_column_ && !range_.overlaps(partition_.span(partition))) continue;
    EventTime oldest = EventTime::max();
    for_each_line_of(*disk_.open(files_.path_of(partition)), 0, [&](std::string_view line) {
      const EventTime time = times_.read(line).own_time;
      if (time.finite() && range_.contains(time)) oldest = std::min(oldest, time);
    });
    if (oldest.finite()) times.insert(oldest);
  }
  for (const EventTime partition : files_.missing()) {
    const EventTime last = partition_.end(partition) - Duration{1};
    if (!has_column_ && range_.contains(last)) times.insert(last);
  }
  return times;
}

void PartitionedOutput::erase_range(const std::function<void(EventTime, EventTime)>& warn) {
  for (const EventTime partition : files_.all()) {
    const TimeSpan span = partition_.span(partition);
    if (!has_column_ && !range_.overlaps(span)) continue;
    Bytes kept;
    EventTime end;
    if (!has_column_ && range_.from <= span.from && span.to <= range_.to) {
      end = span.to;
    } else {
      for_each_line_of(*disk_.open(files_.path_of(partition)), 0, [&](std::string_view line) {
        if (const EventTime time = times_.read(line).own_time; range_.contains(time)) {
          end = std::max(end, time + Duration{1});
        } else {
          kept.append(line);
        }
      });
    }
    if (!end.finite()) continue;
    warn(partition, end);
    files_.rewrite(partition, kept.view());
  }
}

std::set<EventTime> PartitionedOutput::repartition_windows() {
  constexpr std::string_view time_label = R"(,"time":")", start_label = R"(,"window_start":)";
  std::set<EventTime> with_data;
  for (const EventTime partition : files_.all()) {
    std::map<EventTime, Bytes> lines_of{{partition, {}}};
    bool has_changed = false;
    for_each_line_of(*disk_.open(files_.path_of(partition)), 0, [&](std::string_view line) {
      const EventTime start = times_.read(line).time;
      Bytes& lines = lines_of[start.finite() ? partition_.start(start) : partition];
      const std::size_t past_time =
          start.finite() ? line.find('"', line.find(time_label) + time_label.size()) + 1 : 0;
      lines.append(line.substr(0, past_time));
      if (start.finite() && !line.substr(past_time).starts_with(start_label)) {
        lines.append(fmt::format("{}\"{}\"", start_label, format_time(start)));
        has_changed = true;
      }
      lines.append(line.substr(past_time));
    });
    // A window starts before it ends, so its own partition is written last, and a crash loses nothing.
    for (const auto& [target, lines] : lines_of) {
      if (!lines.empty()) with_data.insert(target);
      Bytes all = target == partition ? Bytes() : read_whole(disk_, files_.path_of(target));
      if (!all.view().ends_with(lines.view())) all.append(lines.view());
      if (has_changed) files_.rewrite(target, all.view());
    }
  }
  return with_data;
}

std::vector<EventTime> PartitionedOutput::apply_revisions() {
  std::vector<EventTime> partitions;
  for (auto& [partition, windows] : std::exchange(revisions_, {})) {
    // A partition that was deleted must not come back with a few of its windows.
    if (files_.is_deleted(partition)) continue;
    Bytes lines;
    std::map<std::string, std::string>& revised = windows;
    if (const auto file = disk_.open_to_read(files_.path_of(partition))) {
      for_each_line_of(*file, 0, [&](std::string_view line) {
        const auto revision = revised.extract(windows_.of(line));
        lines.append(revision ? revision.mapped() : line);
      });
    }
    for (const auto& [window, line] : revised) lines.append(line);
    files_.rewrite(partition, lines.view());
    partitions.push_back(partition);
  }
  return partitions;
}

TableCommit PartitionedOutput::take_commit() {
  return std::exchange(commit_, TableCommit(partition_));
}

}  // namespace tidegate
