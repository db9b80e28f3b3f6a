#include "runtime/finalize/snapshot_follower.hpp"

#include <absl/strings/escaping.h>

#include <algorithm>

#include "messages/json_text.hpp"
#include "messages/log.hpp"
#include "messages/time_text.hpp"
#include "messages/wording.hpp"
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

SnapshotFollower::SnapshotFollower(const FinalizePlan& plan, const std::string& property, TableReport& report,
                                   iceberg::Http& http)
    : plan_(plan),
      progress_property_(property + ".progress"),
      report_(report),
      storage_(plan.s3, http),
      rule_(plan.rules) {}

void SnapshotFollower::restore(const iceberg::Table& table) {
  const auto found = table.properties.find(progress_property_);
  if (found == table.properties.end()) return;
  try {
    std::string bytes;
    if (!absl::Base64Unescape(found->second, &bytes)) throw Failure("not base64");
    Unpacker in(bytes);
    if (in.count() != progress_format || in.text() != plan_.column || in.text() != plan_.slice) return;
    const Place place{in.integer(), in.integer()};
    last_commit_at_ = in.event_time();
    rule_.unpack(in);
    seen_ = place;
  } catch (const Failure&) {
    log_warning("`{}`: the property {} cannot be read, and is made anew", plan_.name, progress_property_);
    rule_ = FinalizationRule(plan_.rules);
  }
}

void SnapshotFollower::add_progress(const iceberg::Table& table, iceberg::Properties& updates) {
  const auto found = table.properties.find(progress_property_);
  if (found != table.properties.end() && found->second == last_written_) has_unsaved_reports_ = false;
  if (!seen_ || (updates.empty() && !has_unsaved_reports_)) return;
  Bytes bytes;
  Packer out(bytes);
  out.count(progress_format).text(plan_.column).text(plan_.slice);
  out.integer(seen_->id).integer(seen_->order).time(last_commit_at_);
  rule_.pack(out);
  last_written_ = absl::Base64Escape(std::string(bytes.view()));
  updates[progress_property_] = last_written_;
}

EventTime SnapshotFollower::catch_up(const iceberg::Table& table, EventTime published) {
  const iceberg::Columns columns = iceberg::find_columns(table, plan_.column, plan_.slice, plan_.time_unit);
  if (plan_.partition == Duration{0} && columns.partition == Duration{0}) {
    throw iceberg::Misfit("the table is not partitioned by the hour or the day of `" + columns.time_name +
                          R"(`; set partition = "hourly" or "daily")");
  }
  if (!has_started_) {
    restore(table);
    if (!seen_) read_history(table, columns);
    has_started_ = true;
  }
  rule_.raise(published);
  for (const iceberg::Snapshot* snapshot : find_unseen(table))
    take(*snapshot, read_commit(table, *snapshot, columns), true);
  report_.set_slowest_slice(rule_.slowest_slice());
  return rule_.allowed();
}

SnapshotFollower::Snapshots SnapshotFollower::find_unseen(const iceberg::Table& table) {
  Snapshots unseen;
  const iceberg::Snapshot* next = table.current();
  for (; next != nullptr && (!seen_ || (next->id != seen_->id && next->order >= seen_->order));
       next = table.parent_of(*next)) {
    unseen.push_back(next);
  }
  std::ranges::reverse(unseen);
  if (!seen_ || table.current() == nullptr || (next != nullptr && next->id == seen_->id)) return unseen;
  if (next != nullptr) {
    log_warning("`{}`: the table was rolled back past snapshot {}; the watermark stays where it is",
                plan_.name, seen_->id);
    seen_ = {next->id, next->order};
  } else if (unseen.front()->parent == seen_->id || unseen.front()->order == seen_->order + 1) {
    return unseen;
  } else {
    log_warning(
        "`{}`: snapshots between {} and {} expired before they were read, so late data in them goes "
        "unreported",
        plan_.name, seen_->id, unseen.front()->id);
    seen_.reset();
  }
  rule_.forget_commits();
  return unseen;
}

/// Nobody knew a watermark when these were committed, so none is late, and only the last few are read.
void SnapshotFollower::read_history(const iceberg::Table& table, const iceberg::Columns& columns) {
  const Snapshots all = find_unseen(table);
  std::vector<Commit> newest_first;
  const std::size_t wanted = plan_.rules.strategy == Strategy::statistics ? plan_.rules.commits : 0;
  // A slice that has stalled shows only further back.
  for (std::size_t with_rows = 0;
       newest_first.size() < all.size() && (with_rows < wanted || columns.slice);) {
    newest_first.push_back(read_commit(table, *all[all.size() - 1 - newest_first.size()], columns));
    with_rows += newest_first.back().parts().empty() ? 0 : 1;
  }
  for (std::size_t index = 0; index < all.size(); ++index) {
    const iceberg::Snapshot& snapshot = *all[index];
    if (const std::size_t back = all.size() - 1 - index; back < newest_first.size()) {
      take(snapshot, std::move(newest_first[back]), false);
    } else {
      take_promise(snapshot, false);
      seen_ = {snapshot.id, snapshot.order};
    }
  }
}

Commit SnapshotFollower::read_commit(const iceberg::Table& table, const iceberg::Snapshot& snapshot,
                                     const iceberg::Columns& columns) {
  Commit commit(plan_.partition == Duration{0} ? columns.partition : plan_.partition);
  commit.id = std::to_string(snapshot.id);
  if (!may_add_rows(snapshot)) return commit;
  iceberg::for_each_added_file(storage_, table, snapshot, columns, [&](const iceberg::AddedFile& file) {
    commit.add(columns.slice ? file.slice : "", {file.least, file.greatest, file.rows});
  });
  return commit;
}

void SnapshotFollower::take(const iceberg::Snapshot& snapshot, Commit commit, bool reports) {
  // The branch gives the order, whatever the writers' clocks say.
  commit.at = last_commit_at_ = std::max(last_commit_at_, snapshot.committed);
  FinalizationRule::Verdict verdict = rule_.add(commit);
  if (!reports) verdict.late.clear();
  take_promise(snapshot, commit.parts().empty());
  seen_ = {snapshot.id, snapshot.order};
  if (!verdict.late.empty()) {
    has_unsaved_reports_ = true;
    last_written_.clear();
  }
  report_.tell(commit, verdict);
}

void SnapshotFollower::take_promise(const iceberg::Snapshot& snapshot, bool is_empty) {
  if (snapshot.summary_of("operation") == "replace") return;
  if (plan_.rules.strategy == Strategy::statistics && !is_empty) return;
  const std::string_view slice = plan_.slice.empty() ? "" : snapshot.summary_of("tidegate.slice");
  const Commit::Slice whose = slice.empty() ? Commit::Slice() : key_text_of(slice);
  const std::string_view text = snapshot.summary_of(plan_.watermark_key);
  if (text.empty()) {
    if (plan_.empty_is_heartbeat && is_empty && snapshot.summary_of("operation") == "append")
      rule_.promise(whose, snapshot.committed);
    return;
  }
  const auto time = TimeReader({plan_.time_unit, {}, {}}).read(text);
  if (time && *time <= snapshot.committed + plan_.rules.max_ahead) return rule_.promise(whose, *time);
  if (!is_worth_logging(bad_promises_)) return;
  log_warning("`{}`: the `{}` of snapshot {}, {}, {}", plan_.name, plan_.watermark_key, snapshot.id,
              json_string(text), time ? "is more than `max_ahead` after its commit" : "is not a time");
}

}  // namespace tidegate
