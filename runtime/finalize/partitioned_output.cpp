#include "runtime/finalize/partitioned_output.hpp"

#include <algorithm>
#include <utility>

#include "messages/outputs.hpp"
#include "runtime/finalize/partitions.hpp"

namespace tidegate {
namespace {

/// With its end, if it has one.
std::string_view take_line(std::string_view& lines) {
  const std::string_view line = lines.substr(0, std::min(lines.find('\n'), lines.size() - 1) + 1);
  lines.remove_prefix(line.size());
  return line;
}

}  // namespace

PartitionedOutput::PartitionedOutput(const Plan& plan, const FinalizePlan& table, std::size_t output,
                                     Disk& disk, bool durable)
    : partition_(table.partition),
      keeps_order_(output >= output::first_feature),
      times_(plan, table, output),
      files_(disk, table.folder, table.partition, durable),
      commit_(table.partition) {}

EventTime PartitionedOutput::note(std::string_view line) {
  LineTimes::Place place = times_.read(line.substr(0, line.size() - 1));
  if (place.time.finite()) commit_.add(std::move(place.slice), {place.time, place.time, 1});
  return partition_start(place.time, partition_);
}

void PartitionedOutput::write(std::string_view lines) {
  while (!lines.empty()) {
    const std::string_view line = take_line(lines);
    const EventTime partition = note(line);
    if (!partition.finite()) continue;
    if (keeps_order_ && partition != last_partition_) {
      flush();
      files_.sync(std::exchange(last_partition_, partition));
    }
    unwritten_[partition].append(line);
  }
  flush();
}

void PartitionedOutput::flush() {
  for (const auto& [partition, lines] : std::exchange(unwritten_, {})) files_.write(partition, lines.view());
}

void PartitionedOutput::adopt(const OutputFile& file, std::uint64_t from) {
  constexpr std::size_t block = std::size_t{1} << 20U;
  Bytes text;
  for (; from < file.size(); from += block) {
    file.read_at(from, block, text);
    std::string_view lines = text.view().substr(0, text.view().rfind('\n') + 1);
    Bytes rest(text.view().substr(lines.size()));
    while (!lines.empty()) note(take_line(lines));
    text = std::move(rest);
  }
}

Commit PartitionedOutput::take_commit() {
  return std::exchange(commit_, Commit(partition_));
}

}  // namespace tidegate
