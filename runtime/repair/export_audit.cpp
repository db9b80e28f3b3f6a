#include "runtime/repair/export_audit.hpp"
#include "storage/aggregate/aggregator.hpp"

namespace tidegate {
namespace {

/// A corrected row is matched with the row that it replaces by key and time.
std::uint64_t key_and_time_of(const RowView& row) {
  return row_digest({.stamp = row.stamp, .key = row.key});
}

using RowCounts = absl::flat_hash_map<std::uint64_t, std::int64_t>;

bool take_one(RowCounts& counts, std::uint64_t digest) {
  const auto found = counts.find(digest);
  return found != counts.end() && found->second-- > 0;
}

/// A key's rows that are kept only as their totals.
struct Folded {
  EventTime newest;
  std::int64_t surplus = 0;  ///< How many more rows are folded than the export has up to `newest`.
  bool is_replaced = false;
};

}  // namespace

AggregateHazards ExportAudit::check(std::size_t index, const PackedRows& live, const Coverage& coverage,
                                    EventTime horizon, EventTime watermark) {
  const FeaturePlan& feature = scope_.feature(index);
  RowCounts equal;
  RowCounts simultaneous;
  TextMap<Folded> folded;
  EventTime newest;
  live.for_each([&](const RowView& row) {
    newest = std::max(newest, row.stamp.time);
    if (row.stamp.op != Op::folded) {
      ++equal[row_digest(row)];
      ++simultaneous[key_and_time_of(row)];
      return;
    }
    Summary rows(scope_.rows(scope_.rows_of(index)).columns);
    Unpacker in(row.payload);
    rows.unpack(in);
    folded[row.key] = {rows.newest, rows.rows, !is_partial_ && coverage.replaces(row)};
    newest = std::max(newest, rows.newest);
  });

  struct Unmatched {
    std::size_t record;
    std::uint64_t moment;
    EventTime time;
    const Folded* among;
  };
  const auto note = [&](std::size_t record, Evidence found) {
    evidence_[record] = std::max(evidence_[record], found);
  };
  // Equal rows are paired first, so that the rows left at each key and time are those that the export changes
  // or adds.
  std::vector<Unmatched> unmatched;
  absl::flat_hash_set<std::uint64_t> moments;
  const auto match = [&](std::size_t rows, const RowView& row) {
    if (rows != scope_.rows_of(index) || !scope_.topology.has_key(row.hash)) return;
    if (is_partial_) moments.insert(key_and_time_of(row));
    if (take_one(equal, row_digest(row))) {
      take_one(simultaneous, key_and_time_of(row));
      return note(export_record_index(row), Evidence::delivered);
    }
    const auto old = folded.find(row.key);
    const bool is_old = old != folded.end() && row.stamp.time <= old->second.newest;
    unmatched.push_back(
        {export_record_index(row), key_and_time_of(row), row.stamp.time, is_old ? &old->second : nullptr});
    if (is_old) --old->second.surplus;
  };
  scope_.for_each_row(records_, match);

  AggregateHazards hazards;
  const bool keeps_every_row = counts_repeats(scope_.topology.features[scope_.features[index]]);
  // Without a watermark, the log is taken to have come as far as its newest row.
  const EventTime open_from = watermark == EventTime::min() ? newest : watermark;
  for (const Unmatched& row : unmatched) {
    if (take_one(simultaneous, row.moment) || (row.among != nullptr && row.among->surplus >= 0)) {
      note(row.record, Evidence::delivered);
    } else if (keeps_every_row && row.among == nullptr && row.time >= view_at(feature, horizon).first) {
      note(row.record, Evidence::lacking);
      hazards.rows_ahead_of_log += row.time >= open_from ? 1 : 0;
    }
  }
  for (const auto& [key, rows] : folded)
    hazards.incomplete_keys += !forgets(feature) && rows.is_replaced && rows.surplus > 0 ? 1 : 0;
  // Features with different keys make a partial export risky: someone who corrects one user's record will not
  // think of other users' records that have the same shop and time.
  const auto has_another_key = [&](std::size_t other) {
    return scope_.topology.plan.features[other].key != feature.key;
  };
  if (keeps_every_row && std::ranges::any_of(scope_.features, has_another_key)) {
    for (const std::uint64_t moment : moments)
      hazards.collateral_rows += static_cast<std::uint64_t>(std::max<std::int64_t>(simultaneous[moment], 0));
  }
  return hazards;
}

void ExportAudit::mark_undelivered() {
  for (std::size_t record = 0; record < records_.size(); ++record)
    records_[record].undelivered = evidence_[record] != Evidence::delivered;
}

}  // namespace tidegate
