#include "runtime/finalize/backfill.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "runtime/finalize/partitions.hpp"

namespace tidegate {

void Backfill::clear(PartitionedOutput& output) {
  const FolderCoverage before = markers_.coverage();
  // Older input may move the table's beginning back, but proves nothing about the time between that input and
  // the old beginning.
  if (before.is_whole(table_.partition.before(before.begin())))
    markers_.add_gap({EventTime::min(), before.begin()});
  const TimeSpan final_part{range_.from, std::min(range_.to, markers_.watermark())};
  markers_.add_gap(final_part);
  for (const EventTime partition : list_partitions(disk_, table_.folder, table_.partition)) {
    if (final_part.overlaps(table_.partition.span(partition))) markers_.unmark(partition);
  }
  output.erase_range([&](EventTime partition, EventTime end) {
    markers_.add_gap({range_.from, end});
    const TimeSpan earlier{partition, std::min(table_.partition.end(partition), range_.from)};
    if (!table_.column.empty() && before.is_whole(partition)) {
      markers_.add_gap(earlier);
      reopened_.push_back(earlier);
    }
    markers_.unmark(partition);
  });
}

void Backfill::finish(TimeSpan input, bool has_lost, const std::set<EventTime>& with_data) {
  std::vector<TimeSpan> written = std::exchange(reopened_, {});
  if (has_lost) written.clear();
  written.push_back({std::max(range_.from, input.from), std::min(range_.to, input.to)});
  markers_.fill(written, with_data);
  if (input.from <= range_.from && input.to >= std::min(range_.to, markers_.watermark())) return;
  log_warning("`{}`: the input does not span the whole range, so the partitions beyond it have no markers",
              table_.name);
}

}  // namespace tidegate
