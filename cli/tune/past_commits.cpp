#include "cli/tune/past_commits.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "cli/tune/whole_source.hpp"
#include "connectors/iceberg/catalog.hpp"
#include "runtime/finalize/notifications.hpp"
#include "runtime/finalize/snapshot_follower.hpp"

namespace tidegate {
namespace {

std::vector<TableCommit> from_notifications(const Plan& plan, const FinalizePlan& table, std::size_t source) {
  Notifications notifications(plan.sources[source], table, {});
  read_whole_source(plan, source, [&](std::size_t partition, const Chunk& chunk) {
    notifications.read(partition, chunk, WallClock::system_date());
  });
  std::vector<TableCommit> commits = notifications.take_commits();
  std::ranges::stable_sort(commits, {}, &TableCommit::at);
  return commits;
}

std::vector<TableCommit> from_snapshots(const FinalizePlan& plan, const iceberg::TableAddress& address) {
  HttpClient http(iceberg::http_options([] { return false; }));
  iceberg::Catalog catalog(address, http);
  iceberg::FileIO storage(plan.s3, http);
  const iceberg::TableMetadata& table = catalog.load();
  const iceberg::TrackedColumns columns = tracked_columns(plan, table);
  std::vector<TableCommit> commits;
  for (const iceberg::Snapshot* snapshot = table.current(); snapshot != nullptr;
       snapshot = table.parent_of(*snapshot)) {
    TableCommit commit = commit_of_snapshot(plan, storage, table, *snapshot, columns);
    commit.at = snapshot->committed;
    if (!commit.parts().empty()) commits.push_back(std::move(commit));
  }
  std::ranges::reverse(commits);
  return commits;
}

}  // namespace

std::vector<TableCommit> past_commits(const Plan& plan, const FinalizePlan& table) {
  return table.source ? from_notifications(plan, table, *table.source)
                      : from_snapshots(table, table.iceberg.value_or(iceberg::TableAddress{}));
}

}  // namespace tidegate
