#include "storage/history/table_timeline.hpp"

#include <algorithm>
#include <limits>

#include "base/prefetch.hpp"

namespace tidegate {
namespace {

using TimelineEntry = TableTimeline::Entry;

/// A bound that comes after every version of this time, or that is visible from it.
TimelineEntry end_of_instant(EventTime time) {
  return {{.time = time,
           .visible = time,
           .position = {std::numeric_limits<std::int64_t>::max()},
           .partition = std::numeric_limits<std::uint32_t>::max()}};
}

/// A bound that comes before every version of this time.
TimelineEntry start_of_instant(EventTime time) {
  return {{.time = time, .position = {std::numeric_limits<std::int64_t>::min()}}};
}

/// A bound that comes after the last version that the view could see.
TimelineEntry end_of_view(const View& view) {
  const LogPoint point = view.last_point();
  return {{.time = point.time, .position = point.position, .partition = point.partition}};
}

/// The position up to which the view sees a partition's late versions, whenever they are visible from.
Position seen_late_through(const View& view, std::uint32_t partition) {
  return std::max(partition == view.own_partition ? view.own_position : Position{},
                  partition < view.late_through.size() ? view.late_through[partition] : Position{});
}

/// The next read is likely to go on from here, to rows that have long left the processor's caches.
template <class Iterator>
void prefetch_rows_ahead(Iterator next, Iterator end) {
  for (std::size_t ahead = 0; next != end && ahead < prefetch_distance; ++ahead, ++next)
    prefetch_object(next->row);
}

/// Appends the entries after the lesser bound, up to the greater. Returns false if `out` would pass `limit`.
template <class Set>
bool list_between(const Set& entries, const TimelineEntry& one, const TimelineEntry& other, std::size_t limit,
                  std::vector<TimelineEntry>& out) {
  const auto is_before = entries.key_comp();
  const auto [low, high] = std::minmax(one, other, is_before);
  if (!is_before(low, high)) return true;
  auto next = entries.upper_bound(low);
  for (; next != entries.end() && !is_before(high, *next); ++next) {
    if (out.size() >= limit) return false;
    out.push_back(*next);
  }
  prefetch_rows_ahead(next, entries.end());
  return true;
}

bool have_same_truncation(const TableView& left, const TableView& right) {
  if (!left.truncation || !right.truncation) return !left.truncation && !right.truncation;
  return !VersionOrder::logged_before(*left.truncation, *right.truncation) &&
         !VersionOrder::logged_before(*right.truncation, *left.truncation);
}

}  // namespace

TableView::TableView(const View& seen, const Truncations& truncations) : view(seen) {
  for (const Stamp& stamp : truncations.all()) {
    if (view.sees(stamp) && (!truncation || VersionOrder::logged_before(*truncation, stamp)))
      truncation = stamp;
  }
}

TableTimeline::TableTimeline(const TableRows& rows) {
  std::vector<Entry> entries;
  for (const auto& [identity, row] : rows) {
    for (const Version& version : row.versions.all()) entries.push_back({version.stamp, &row});
  }
  std::ranges::sort(entries, ByTime{});
  for (const Entry& entry : entries) add(entry);
}

void TableTimeline::add(const Entry& entry) {
  by_time_.insert(by_time_.end(), entry);
  if (entry.stamp.visible <= entry.stamp.time) return;
  late_by_visible_.insert(entry);
  late_by_place_.insert(entry);
}

bool TableTimeline::list_differences(const TableView& left, const TableView& right, std::size_t limit,
                                     std::vector<Entry>& out) const {
  out.clear();
  if (!have_same_truncation(left, right)) {
    const EventTime one = left.truncation.value_or(Stamp{}).time;
    const EventTime other = right.truncation.value_or(Stamp{}).time;
    if (!list_between(by_time_, start_of_instant(std::min(one, other)), end_of_instant(std::max(one, other)),
                      limit, out))
      return false;
  }
  const View& from = left.view;
  const View& to = right.view;
  return list_between(by_time_, start_of_instant(from.first), start_of_instant(to.first), limit, out) &&
         list_between(by_time_, end_of_view(from), end_of_view(to), limit, out) &&
         list_between(late_by_visible_, end_of_instant(from.visible_by), end_of_instant(to.visible_by), limit,
                      out) &&
         list_late_by_place(from, to, limit, out);
}

/// Within a partition visible-from never goes back, so the walk ends at the first version that both see.
bool TableTimeline::list_late_by_place(const View& left, const View& right, std::size_t limit,
                                       std::vector<Entry>& out) const {
  if (late_by_place_.empty()) return true;
  const EventTime seen_by_both = std::min(left.visible_by, right.visible_by);
  const auto partitions = std::max<std::size_t>(
      {left.own_partition + 1, right.own_partition + 1, left.late_through.size(), right.late_through.size()});
  for (std::uint32_t partition = 0; partition < partitions; ++partition) {
    const Position one = seen_late_through(left, partition);
    const Position other = seen_late_through(right, partition);
    if (one == other) continue;
    auto next = late_by_place_.upper_bound({{.position = std::max(one, other), .partition = partition}});
    while (next != late_by_place_.begin()) {
      const Stamp& stamp = (--next)->stamp;
      if (stamp.partition != partition || stamp.position <= std::min(one, other) ||
          stamp.visible <= seen_by_both)
        break;
      if (out.size() >= limit) return false;
      out.push_back(*next);
    }
  }
  return true;
}

std::optional<const Version*> TableTimeline::find_newest(const TableView& table, VersionOrder order) const {
  constexpr std::size_t max_steps = 16;
  const Version* newest = nullptr;
  auto next = by_time_.upper_bound(end_of_view(table.view));
  for (std::size_t steps = 0; next != by_time_.begin(); ++steps) {
    const Entry& entry = *--next;
    if (entry.stamp.time < (newest == nullptr ? table.view.first : newest->stamp.time)) break;
    if (steps == max_steps) return std::nullopt;
    const Version* version = entry.row->versions.newest(table.view, order);
    if (version != nullptr && table.admits(version->stamp) &&
        (newest == nullptr || order.newer(version->stamp, newest->stamp)))
      newest = version;
  }
  return newest;
}

}  // namespace tidegate
