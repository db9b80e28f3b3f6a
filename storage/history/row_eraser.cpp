#include "storage/history/row_eraser.hpp"

#include <algorithm>

#include "base/cells.hpp"
#include "base/keys.hpp"
#include "storage/aggregate/aggregator.hpp"

namespace tidegate {
namespace {

std::vector<std::string> fields_of_cells(const Topology& topology, const RowSet& rows) {
  if (rows.layout.is_whole_value) return {""};
  const FeaturePlan& feature = topology.first_feature(rows);
  if (feature.aggregates.empty()) return feature.values.value_or(std::vector<std::string>());
  std::vector<std::string> fields;
  fields.reserve(rows.columns.size());
  for (const RowColumn& column : rows.columns) {
    const bool holds_value = column.use != ColumnUse::count && column.use != ColumnUse::doubt;
    // No field has this name.
    fields.push_back(holds_value ? column.field : ".");
  }
  return fields;
}

}  // namespace

RowEraser::RowEraser(const Topology& topology, const RowSet& rows)
    : topology_(topology),
      rows_(rows),
      values_(topology, rows.source),
      key_(with_slice_field(topology.plan.sources[rows.source], topology.first_feature(rows).key)),
      primary_key_(with_slice_field(topology.plan.sources[rows.source],
                                    topology.plan.sources[rows.source].primary_key)),
      cells_(fields_of_cells(topology, rows)),
      applies_(values_.concerns(key_) || values_.concerns(primary_key_) || values_.concerns(cells_) ||
               std::ranges::any_of(rows.layout.matches,
                                   [&](const auto& match) { return values_.concerns(match); })) {}

bool RowEraser::is_erased_notification(std::string_view name, EventTime time) const {
  const std::size_t end = std::min(name.find(match_separator), name.size());
  return is_erased_key(name.substr(0, end), time) ||
         (end < name.size() && values_.is_any(name.substr(end), time));
}

RowEraser::Outcome RowEraser::apply(RowView& row) {
  const EventTime time = row.stamp.time;
  if (!applies_ || row.stamp.op == Op::truncate || time > topology_.options.erasures.until())
    return Outcome::kept;
  const bool has_primary_key = rows_.layout.shape == HistoryShape::table;
  if (is_erased_key(row.key, time) ||
      (has_primary_key && values_.is_in_key(row.identity, primary_key_, time)))
    return Outcome::dropped;
  const bool loses_matches = !row.matches.empty() && values_.is_any(row.matches, time);
  if (loses_matches) row.matches = {};
  const bool loses_cells = row.stamp.op == Op::folded ? clear_folded(row) : clear_cells(row);
  return loses_matches || loses_cells ? Outcome::changed : Outcome::kept;
}

RowEraser::Outcome RowEraser::apply_to_tracked(RowView& row) {
  const Outcome outcome = apply(row);
  if (outcome != Outcome::dropped || values_.is_in_key(row.identity, primary_key_, row.stamp.time))
    return outcome;
  row = {row.stamp, 0, slice_of(row.key, rows_.layout.sliced), {}, row.identity};
  row.stamp.foreign = true;
  row.stamp.unfilled = false;
  return Outcome::changed;
}

bool RowEraser::clear_cells(RowView& row) {
  bool has_changed = false;
  payload_.clear();
  for_each_cell(row.payload, [&](std::size_t column, const Value& cell) {
    const auto json =
        column < cells_.size() ? values_.without(cell, cells_[column], row.stamp.time) : std::nullopt;
    has_changed |= json.has_value();
    append_cell(payload_, !json ? cell : *json == "null" ? Value{} : Value::of_text(ValueKind::json, *json));
  });
  if (has_changed) row.payload = payload_.view();
  return has_changed;
}

bool RowEraser::clear_folded(RowView& row) {
  Summary summary(folding_plans(topology_.plan, rows_));
  Unpacker in(row.payload);
  summary.unpack(in);
  bool has_changed = false;
  for (std::size_t column = 0; column < cells_.size(); ++column) {
    has_changed |= summary.columns[column]->erase(
        [&](const Value& cell) { return values_.without(cell, cells_[column], row.stamp.time).has_value(); });
  }
  if (!has_changed) return false;
  payload_.clear();
  Packer out(payload_);
  summary.pack(out);
  row.payload = payload_.view();
  return true;
}

std::optional<RowBatch> without_erased(const Topology& topology, const RowBatch& batch,
                                       RowEraser::Outcome (RowEraser::*apply)(RowView&)) {
  const Erasures& erasures = topology.options.erasures;
  if (erasures.empty()) return std::nullopt;
  bool has_old_rows = false;
  batch.for_each([&](const RowView& row) { has_old_rows |= row.stamp.time <= erasures.until(); });
  if (!has_old_rows) return std::nullopt;
  RowEraser eraser(topology, topology.row_sets[batch.row_set]);
  if (!eraser.applies()) return std::nullopt;
  RowBatch rest;
  rest.row_set = batch.row_set;
  rest.progress = batch.progress;
  rest.horizon = batch.horizon;
  rest.credit = batch.credit;
  batch.for_each([&](RowView row) {
    if ((eraser.*apply)(row) != RowEraser::Outcome::dropped) rest.add(row);
  });
  return rest;
}

}  // namespace tidegate
