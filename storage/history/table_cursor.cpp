#include "storage/history/table_cursor.hpp"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <utility>

#include "base/prefetch.hpp"

namespace tidegate {

TableCursor::TableCursor(const TableRows& rows, const SourcePlan& source, const TableView& table,
                         std::unique_ptr<StandingVersions> standing)
    : order_(source), keyless_(source.primary_key.empty()), table_(table), standing_(std::move(standing)) {
  set_view(table);
  for (const auto& [identity, row] : rows) {
    if (!keyless_) {
      update_row(row);
      continue;
    }
    for (const Version& version : row.versions.all()) note({version.stamp, &row});
  }
}

void TableCursor::set_view(const TableView& table) {
  late_through_.assign(table.view.late_through.begin(), table.view.late_through.end());
  table_ = table;
  table_.view.late_through = late_through_;
}

void TableCursor::move(const TableView& table, std::span<const TableTimeline::Entry> differences) {
  set_view(table);
  // On a large key each row, its versions and its place here are a miss of the cache, and misses can overlap.
  constexpr std::size_t few_versions = 8;
  while (!differences.empty()) {
    const auto some = differences.first(std::min(differences.size(), 2 * prefetch_distance));
    for (const TableTimeline::Entry& entry : some) {
      prefetch_object(entry.row);
      keyless_ ? copies_.prefetch(entry.row) : counted_.prefetch(entry.row);
    }
    for (const TableTimeline::Entry& entry : some) {
      if (const auto versions = entry.row->versions.all(); versions.size() <= few_versions)
        prefetch_all(versions);
    }
    for (const TableTimeline::Entry& entry : some) update(entry);
    differences = differences.subspan(some.size());
  }
}

void TableCursor::note(const TableTimeline::Entry& added) {
  if (table_.view.sees(added.stamp)) update(added);
}

void TableCursor::note_cancelled(const TableRow& row, std::size_t pairs) {
  Copies& copies = copies_[&row];
  const auto is_gone = [&](const Stamp& stamp) { return !row.has(stamp); };
  has_lost_copies_ |= absl::erase_if(copies.removals, is_gone) != pairs;
  has_lost_copies_ |= absl::erase_if(copies.cancelled, is_gone) != pairs;
  if (row.versions.all().empty()) copies_.erase(&row);
}

void TableCursor::update(const TableTimeline::Entry& entry) {
  keyless_ ? update_copies(*entry.row, entry.stamp) : update_row(*entry.row);
}

void TableCursor::set_counted(const TableRow& row, const Stamp& stamp, std::uint64_t& tag, bool is_counted) {
  if (is_counted == (tag != 0)) return;
  const Version& version = row.at(stamp);
  if (is_counted) {
    tag = ++tags_;
    standing_->add(row, version, tag);
  } else {
    standing_->remove(version, std::exchange(tag, 0));
  }
}

void TableCursor::update_row(const TableRow& row) {
  const Version* newest = row.versions.newest(table_.view, order_);
  if (newest == nullptr || !table_.admits(newest->stamp)) {
    const auto found = counted_.find(&row);
    if (found == counted_.end()) return;
    set_counted(row, found->second.stamp, found->second.tag, false);
    return counted_.erase(found);
  }
  Counted& counted = counted_[&row];
  if (counted.tag != 0 && &row.at(counted.stamp) == newest) return;
  set_counted(row, counted.stamp, counted.tag, false);
  counted.stamp = newest->stamp;
  set_counted(row, counted.stamp, counted.tag, true);
}

void TableCursor::update_copies(const TableRow& row, const Stamp& stamp) {
  auto& [removals, cancelled, left] = copies_[&row];
  const auto keep = [&row, &left = left, this](const Stamp& addition) {
    set_counted(row, addition, left[addition], table_.admits(addition));
  };
  const auto drop = [&row, &left = left, this](auto addition) {
    set_counted(row, addition->first, addition->second, false);
    left.erase(addition);
  };
  const bool is_seen = table_.view.sees(stamp);
  if (!is_seen) {
    removals.erase(stamp);
    cancelled.erase(stamp);
    if (const auto found = left.find(stamp); found != left.end()) drop(found);
  } else if (stamp.op != Op::put) {
    removals.insert(stamp);
  } else if (!cancelled.empty() && !VersionOrder::visible_before(*cancelled.rbegin(), stamp)) {
    cancelled.insert(stamp);
  } else {
    keep(stamp);
  }
  while (cancelled.size() > removals.size()) {
    keep(*cancelled.rbegin());
    cancelled.erase(std::prev(cancelled.end()));
  }
  while (cancelled.size() < removals.size() && !left.empty()) {
    cancelled.insert(left.begin()->first);
    drop(left.begin());
  }
}

std::unique_ptr<TableCursor>* TableCursors::move_or_make_room(const TableView& table,
                                                              const TableTimeline& timeline,
                                                              std::size_t visit_cost) {
  constexpr std::size_t visits_for_a_step = 16;  // A cursor's step costs about this many of a visit's.
  constexpr std::size_t max_cursors = 4;
  constexpr std::size_t far = 1024;
  constexpr std::size_t steps_for_a_read = 8;
  excess_ -= std::min(excess_, steps_for_a_read);
  credit_ = std::min(credit_ + visit_cost / visits_for_a_step + 1, 2 * visit_cost);
  const bool can_make = credit_ >= visit_cost;
  const bool has_room = cursors_.size() < max_cursors;
  const auto nearest = std::ranges::min_element(cursors_, {}, [&](const auto& cursor) {
    return std::chrono::abs(cursor->table().view.last - table.view.last);
  });
  if (nearest != cursors_.end()) {
    // Whoever took the cursor that far ahead will want it back.
    const bool is_taken = can_make && has_room && table.view.last < (*nearest)->table().view.last;
    const std::size_t limit = std::min(is_taken ? far : credit_, visit_cost);
    if (timeline.list_differences((*nearest)->table(), table, limit, differences_)) {
      credit_ -= differences_.size();
      excess_ += differences_.size();
      (*nearest)->move(table, differences_);
      return &*nearest;
    }
  }
  excess_ += can_make ? visit_cost : visit_cost / visits_for_a_step;
  if (!can_make) return nullptr;
  credit_ -= visit_cost;
  if (has_room) return &cursors_.emplace_back();
  nearest->reset();
  return &*nearest;
}

}  // namespace tidegate
