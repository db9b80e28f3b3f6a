#include "runtime/repair/key_digests.hpp"

#include <string>
#include <utility>

#include "base/cells.hpp"
#include "storage/history/versions.hpp"

namespace tidegate {
namespace {

/// The digest is added to a key's sum when a row takes these values, and subtracted when the row leaves the
/// key.
std::uint64_t digest_of(std::string_view values, EventTime time) {
  return XXH3_64bits_withSeed(values.data(), values.size(), static_cast<std::uint64_t>(time.nanos));
}

/// Sums the changes of a row that has one version at a time. Versions before `first` have expired.
std::uint64_t digest_versions(const Versions& row, VersionOrder order, const Truncations& truncations,
                              EventTime first, EventTime after) {
  const auto standing_at = [&](EventTime time) -> const Version* {
    const View view{first, time, EventTime::max()};
    const Version* newest = row.newest(view, order);
    return truncations.stands(newest, view) ? newest : nullptr;
  };
  std::uint64_t sum = 0;
  for (const Version& version : row.all()) {
    const EventTime time = version.stamp.time;
    if (time <= after) continue;
    after = time;
    const Version* before = standing_at(time - Duration{1});
    const Version* now = standing_at(time);
    if (now == before) continue;
    sum += now != nullptr ? digest_of(now->payload.view(), time) : -digest_of(before->payload.view(), time);
  }
  return sum;
}

/// Sums the changes of identical rows without a primary key, whose removals carry no values.
std::uint64_t digest_copies(const Versions& row, EventTime after) {
  std::uint64_t sum = 0;
  std::int64_t copies = 0;
  std::string_view values;
  for (const Version& version : row.all()) {
    const bool adds = version.stamp.op == Op::put;
    if (adds) values = version.payload.view();
    copies += adds ? 1 : -1;
    // A removal that finds no copy cancels the next addition.
    const bool is_cancelled = adds ? copies <= 0 : copies < 0;
    if (is_cancelled || version.stamp.foreign || version.stamp.time <= after) continue;
    const std::uint64_t digest = digest_of(values, version.stamp.time);
    sum += adds ? digest : -digest;
  }
  return sum;
}

}  // namespace

TextMap<std::uint64_t> key_digests(const Topology& topology, std::size_t feature, const History& history,
                                   EventTime horizon) {
  const HistoryShape shape = topology.features[feature].shape;
  TextMap<std::uint64_t> digests;
  absl::flat_hash_map<std::pair<std::string, std::string>, Versions> rows;  // By key and identity.
  Truncations truncations;
  const FeaturePlan& plan = topology.plan.features[feature];
  std::vector<RowColumn> read;
  add_columns(read, plan);
  Bytes own_cells;
  history.save([&](RowView row) {
    // A change in a column that only another feature reads is none of this one's.
    if (!plan.aggregates.empty() && row.stamp.op != Op::folded) {
      own_cells.clear();
      for_each_cell(row.payload, [&](std::size_t column, const Value& cell) {
        if (std::ranges::count(read, topology.row_set_of(feature).columns[column]) > 0)
          append_cell(own_cells, cell);
      });
      row.payload = own_cells.view();
    }
    if (row.stamp.op == Op::truncate) {
      truncations.add(row.stamp);
    } else if (shape == HistoryShape::window) {
      const bool counts = row.stamp.op == Op::put && row.stamp.time > horizon;
      digests[row.key] += counts ? digest_of(row.payload, row.stamp.time) : 0;
    } else {
      rows[std::pair(std::string(row.key), std::string(row.identity))].add(row.stamp, row.payload);
    }
  });

  const VersionOrder order(topology.plan.sources[plan.source]);
  const EventTime first = view_at(plan, horizon).first;
  for (const auto& [name, row] : rows) {
    digests[name.first] += shape == HistoryShape::multiset
                               ? digest_copies(row, horizon)
                               : digest_versions(row, order, truncations, first, horizon);
  }
  return digests;
}

}  // namespace tidegate
