#include "runtime/finalize/snapshot_follower.hpp"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <set>

#include "base/clock.hpp"
#include "base/display_text.hpp"
#include "base/json_text.hpp"
#include "base/log.hpp"
#include "base/time_text.hpp"
#include "runtime/finalize/sparse_log.hpp"

namespace tidegate {
namespace {

constexpr std::uint64_t progress_format = 1;

/// A compaction rewrites rows that were already there, and a delete adds none.
bool may_add_rows(const iceberg::Snapshot& snapshot) {
  const std::string_view operation = snapshot.summary_of("operation");
  return operation != "replace" && operation != "delete";
}

}  // namespace

iceberg::TrackedColumns tracked_columns(const FinalizePlan& plan, const iceberg::TableMetadata& table) {
  iceberg::TrackedColumns columns = iceberg::find_columns(table, plan.column, plan.slice, plan.time_unit);
  if (plan.partition.length == Duration{0} && columns.partition == Duration{0}) {
    throw iceberg::ConfigError("the table is not partitioned by the hour or the day of `" +
                               columns.time_name + R"(`; set partition = "hourly" or "daily")");
  }
  return columns;
}

TableCommit commit_of_snapshot(const FinalizePlan& plan, iceberg::FileIO& storage,
                               const iceberg::TableMetadata& table, const iceberg::Snapshot& snapshot,
                               const iceberg::TrackedColumns& columns) {
  TableCommit commit(plan.partition.length == Duration{0} ? Partitioning{columns.partition} : plan.partition);
  commit.id = std::to_string(snapshot.id);
  if (!may_add_rows(snapshot)) return commit;
  iceberg::for_each_added_file(storage, table, snapshot, columns, [&](const iceberg::DataFileStats& file) {
    commit.add(columns.slice ? file.slice : "", {file.min_time, file.max_time, file.rows});
  });
  return commit;
}

SnapshotFollower::SnapshotFollower(const FinalizePlan& plan, const std::string& property,
                                   TableReporter& report, HttpClient& http)
    : plan_(plan),
      progress_property_(property + ".progress"),
      report_(report),
      storage_(plan.s3, http),
      rule_(plan.rules) {}

void SnapshotFollower::restore(const iceberg::TableMetadata& table) {
  const auto found = table.properties.find(progress_property_);
  if (found == table.properties.end()) return;
  try {
    std::string bytes;
    if (!absl::Base64Unescape(found->second, &bytes)) throw Failure("not base64");
    Unpacker in(bytes);
    if (in.count() != progress_format || in.text() != plan_.column || in.text() != plan_.slice) return;
    const SnapshotRef place{in.integer(), in.integer()};
    last_commit_at_ = in.event_time();
    rule_.unpack(in);
    // The first release wrote no flag, and overlooked slices with long names, so its history is read again.
    if (plan_.slice.empty() || (!in.done() && in.flag())) {
      seen_ = place;
    } else {
      rule_.forget_commits();
    }
  } catch (const Failure&) {
    log_warning("`{}`: the property {} cannot be read, and is made anew", plan_.name, progress_property_);
    rule_ = FinalizationRule(plan_.rules);
  }
}

void SnapshotFollower::add_progress(const iceberg::TableMetadata& table, iceberg::Properties& updates) {
  const auto found = table.properties.find(progress_property_);
  if (found != table.properties.end() && found->second == last_written_) has_unsaved_reports_ = false;
  if (!seen_ || (updates.empty() && !has_unsaved_reports_)) return;
  Bytes bytes;
  Packer out(bytes);
  out.count(progress_format).text(plan_.column).text(plan_.slice);
  out.integer(seen_->id).integer(seen_->order).time(last_commit_at_);
  rule_.pack(out);
  out.flag(true);
  last_written_ = absl::Base64Escape(std::string(bytes.view()));
  updates[progress_property_] = last_written_;
}

EventTime SnapshotFollower::catch_up(const iceberg::TableMetadata& table, EventTime published) {
  const iceberg::TrackedColumns columns = tracked_columns(plan_, table);
  if (!has_started_) {
    restore(table);
    if (!seen_) read_history(table, columns);
    has_started_ = true;
  }
  rule_.raise(published);
  for (const iceberg::Snapshot* snapshot : find_unseen(table))
    add_snapshot(*snapshot, commit_of_snapshot(plan_, storage_, table, *snapshot, columns), true);
  if (has_missed_snapshots_) expect_live_slices(table, columns);
  has_missed_snapshots_ = false;
  for (const FinalizeCommand& command : report_.take_commands()) {
    rule_.apply(command);
    has_unsaved_reports_ = true;
    last_written_.clear();
  }
  report_.add_forced(rule_.forced());
  return rule_.allowed();
}

SnapshotFollower::Snapshots SnapshotFollower::find_unseen(const iceberg::TableMetadata& table) {
  Snapshots unseen;
  const iceberg::Snapshot* next = table.current();
  for (; next != nullptr && (!seen_ || next->id != seen_->id); next = table.parent_of(*next))
    unseen.push_back(next);
  std::ranges::reverse(unseen);
  // Only parents tell the order for sure, since the times of snapshots come from their writers' clocks.
  if (next != nullptr || unseen.empty()) return unseen;
  const iceberg::Snapshot& oldest = *unseen.front();
  if (!seen_) {
    // Some writers drop the link to a parent that expires.
    has_missed_snapshots_ |= oldest.parent.has_value() || oldest.sequence > 1;
    return unseen;
  }
  const iceberg::Snapshot* last_seen = table.find(seen_->id);
  if (oldest.parent == seen_->id || (last_seen == nullptr && oldest.sequence == seen_->order + 1))
    return unseen;

  std::set<std::int64_t> earlier;
  for (; last_seen != nullptr && earlier.insert(last_seen->id).second;)
    last_seen = table.parent_of(*last_seen);
  const auto shared = std::find_if(unseen.rbegin(), unseen.rend(), [&](const iceberg::Snapshot* snapshot) {
    return earlier.empty() ? snapshot->sequence < seen_->order : earlier.contains(snapshot->id);
  });
  if (shared != unseen.rend()) {
    log_warning("`{}`: the table was rolled back past snapshot {}; the watermark stays where it is",
                plan_.name, seen_->id);
    seen_ = {(*shared)->id, (*shared)->sequence};
    unseen.erase(unseen.begin(), shared.base());
  } else {
    log_warning(
        "`{}`: snapshots between {} and {} expired before they were read, so late data in them goes "
        "unreported",
        plan_.name, seen_->id, oldest.id);
    seen_.reset();
    has_missed_snapshots_ = true;
  }
  rule_.forget_commits();
  return unseen;
}

void SnapshotFollower::expect_live_slices(const iceberg::TableMetadata& table,
                                          const iceberg::TrackedColumns& columns) {
  if (!columns.slice || !plan_.rules.slices.empty() || table.current() == nullptr) return;
  iceberg::for_each_live_file(storage_, table, *table.current(), columns,
                              [&](const iceberg::DataFileStats& file) {
                                if (file.slice) rule_.expect_slice(*file.slice);
                              });
}

EventTime SnapshotFollower::advance_clock(const iceberg::Snapshot& snapshot) {
  const EventTime now{WallClock::system_date().nanos};
  return last_commit_at_ = std::min(std::max(last_commit_at_, snapshot.committed), now);
}

/// Reads the snapshots from before the first start. No watermark was published when they were committed, so
/// none is late, and only the last few are read in full.
void SnapshotFollower::read_history(const iceberg::TableMetadata& table,
                                    const iceberg::TrackedColumns& columns) {
  const Snapshots all = find_unseen(table);
  std::vector<TableCommit> newest_first;
  const std::size_t wanted = plan_.rules.strategy == Strategy::statistics ? plan_.rules.commits : 0;
  // With slices, all are read, because a slice that has stalled shows only further back.
  for (std::size_t with_rows = 0;
       newest_first.size() < all.size() && (with_rows < wanted || columns.slice);) {
    newest_first.push_back(
        commit_of_snapshot(plan_, storage_, table, *all[all.size() - 1 - newest_first.size()], columns));
    with_rows += newest_first.back().parts().empty() ? 0 : 1;
  }
  for (std::size_t index = 0; index < all.size(); ++index) {
    const iceberg::Snapshot& snapshot = *all[index];
    if (const std::size_t back = all.size() - 1 - index; back < newest_first.size()) {
      add_snapshot(snapshot, std::move(newest_first[back]), false);
    } else {
      advance_clock(snapshot);
      take_declared_watermark(snapshot, false);
      seen_ = {snapshot.id, snapshot.sequence};
    }
  }
}

void SnapshotFollower::add_snapshot(const iceberg::Snapshot& snapshot, TableCommit commit, bool reports) {
  commit.at = advance_clock(snapshot);
  FinalizationRule::CommitIssues issues = rule_.add(commit);
  if (!reports) issues.late.clear();
  take_declared_watermark(snapshot, commit.parts().empty());
  seen_ = {snapshot.id, snapshot.sequence};
  if (!issues.late.empty()) {
    has_unsaved_reports_ = true;
    last_written_.clear();
  }
  report_.report_commit(commit, issues);
}

void SnapshotFollower::take_declared_watermark(const iceberg::Snapshot& snapshot, bool is_empty) {
  if (snapshot.summary_of("operation") == "replace") return;
  if (plan_.rules.strategy == Strategy::statistics && !is_empty) return;
  const std::string_view slice = plan_.slice.empty() ? "" : snapshot.summary_of("tidegate.slice");
  const TableCommit::Slice whose = slice.empty() ? TableCommit::Slice() : key_text_of(slice);
  const std::string_view text = snapshot.summary_of(plan_.watermark_key);
  if (text.empty()) {
    if (plan_.empty_is_heartbeat && is_empty && snapshot.summary_of("operation") == "append")
      rule_.declare_watermark(whose, std::min(snapshot.committed, last_commit_at_));
    return;
  }
  const auto time = TimeReader({plan_.time_unit, {}, {}}).read(text);
  if (const auto believed = time ? plan_.rules.plausible_time(*time, last_commit_at_) : std::nullopt)
    return rule_.declare_watermark(whose, *believed);
  if (!is_worth_logging(bad_watermarks_)) return;
  log_warning("`{}`: the `{}` of snapshot {}, {}, {}", plan_.name, plan_.watermark_key, snapshot.id,
              json_string(text),
              time ? "is after its commit, and does not count; mend the writer's clock or time zone, or set "
                     "`max_ahead`"
                   : "is not a time");
}

}  // namespace tidegate
