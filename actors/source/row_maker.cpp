#include "actors/source/row_maker.hpp"

#include <absl/container/inlined_vector.h>
#include <fmt/core.h>
#include <algorithm>

#include "actors/source/field_computer.hpp"
#include "actors/source/record_reader.hpp"
#include "base/cells.hpp"
#include "base/keys.hpp"
#include "plan/computed_fields.hpp"
#include "plan/doubt_column.hpp"
#include "plan/expression/field_names.hpp"
#include "storage/history/partial_mark.hpp"
#include "storage/history/unchanged.hpp"

namespace tidegate {
namespace {

constexpr std::size_t usual_row_text = 24;

std::vector<std::string> after_slice(const SourcePlan& source, std::vector<std::string> fields) {
  fields.insert(fields.begin(), source.slice);
  return fields;
}

}  // namespace

RowMaker::RowMaker(const Topology& topology, std::size_t row_set, Expressions& expressions)
    : topology_(topology),
      number_(row_set),
      rows_(topology.row_sets[row_set]),
      plan_(topology.first_feature(rows_)),
      source_(topology.plan.sources[rows_.source]),
      has_placeholders_(source_.format == Format::debezium),
      tracks_versions_(!source_.primary_key.empty() && source_.changelog != Changelog::append),
      can_be_plain_(
          (rows_.layout.shape == HistoryShape::latest || rows_.layout.shape == HistoryShape::window) &&
          source_.changelog != Changelog::retract && source_.revision.empty() && !has_placeholders_ &&
          rows_.layout.matches.empty()),
      expressions_(expressions),
      where_(expressions.want_filter(plan_.where)),
      key_(expressions.want_key(after_slice(source_, plan_.key))),
      // Also without a table, so that a primary key that is an object is found.
      primary_key_(source_.primary_key.empty()
                       ? key_
                       : expressions.want_key(after_slice(source_, source_.primary_key))),
      key_shape_(plan_.key, plan_.key, expressions.projection()),
      primary_key_shape_(source_.primary_key, source_.primary_key, expressions.projection()) {
  Projection& projection = expressions.projection();
  for (const RowColumn& column : rows_.columns) {
    // A column of doubts is null in all but the rows that are added in full.
    const RowColumn read = column.use == ColumnUse::doubt ? RowColumn{} : column;
    cells_.push_back(expressions.want_cells(read));
    values_.push_back(projection.want(read.field));
  }
  want_doubts(projection);
  for (const auto& match : rows_.layout.matches) matches_.push_back(expressions.want_key(match));
  if (!plan_.aggregates.empty()) return;
  for (const std::string& name : plan_.values.value_or(std::vector<std::string>{})) {
    values_.push_back(projection.want(name));
    if (plan_.store) carried_.push_back(projection.want("values." + name));
  }
  if (plan_.store && !plan_.values) carried_.push_back(projection.want("values"));
  if (!plan_.store && rows_.layout.width() > 0) partial_ = projection.want("values.$partial");
  projection.wants_events |= !plan_.store && !plan_.values;
}

void RowMaker::want_doubts(Projection& projection) {
  for (const std::size_t number : rows_.features) {
    const FeaturePlan& feature = topology_.plan.features[number];
    if (!can_be_doubted(source_, feature)) continue;
    can_be_doubted_ = true;
    const auto column = std::ranges::find(rows_.columns, doubt_column_of(feature));
    doubt_fields_[static_cast<std::size_t>(column - rows_.columns.begin())] = feature_fields_[number] =
        projection.want_all(fields_of_rows(source_, feature));
  }
}

std::vector<RowBatch> RowMaker::make(const SourceBatch& batch, SelectionView rows) const {
  const std::size_t shards = rows_.layout.has_table_stage ? 1 : topology_.options.shards;
  const KeyColumn& key = key_column(batch, key_);
  std::vector<RowBatch> batches(shards);
  for (RowBatch& share : batches) {
    share.row_set = number_;
    const std::size_t expected = std::min(rows.size(), rows.size() * 5 / 4 / shards);
    if (expected > 0) share.reserve(expected, expected * usual_row_text);
  }
  absl::InlinedVector<ColumnView, 8> columns;
  for (const CellsId cells : cells_) columns.push_back(cell_column(batch, cells).view());
  if (plan_.aggregates.empty() && !rows_.layout.is_whole_value) {
    for (const FieldId field : values_) columns.push_back(batch.records.column(field).view());
  }
  const bool can_be_plain = can_be_plain_;
  const bool can_be_doubted = can_be_doubted_;
  const bool is_whole_value = rows_.layout.is_whole_value;
  const std::span<const ColumnView> cells = columns;
  const char* const text = batch.records.bytes.data();
  const bool* const passes = filter_column(batch, where_).data();
  Bytes spare;
  for (const std::uint32_t row : rows) {
    if (const std::size_t ahead = row + 2 * prefetch_distance; ahead < key.texts.size())
      prefetch_line(text + key.texts[ahead].offset);
    const Op op = batch.flags[row].op;
    const bool is_own = !key.flags[row].is_null && passes[row];
    const std::uint64_t hash = key.hashes[row];
    const EventTime time = batch.times[row];
    RowBatch& share = batches[shard_of(hash, shards)];
    const bool may_be_doubted =
        can_be_doubted && (batch.flags[row].may_be_flawed || batch.records.frames[row].is_degraded);
    if (can_be_plain && !may_be_doubted && op == Op::put && is_own && batch.visible[row] == time &&
        share.is_plain() && !is_degraded(batch, row)) [[likely]] {
      const Span name = key.texts[row];
      share.add_plain(batch.partition, time, batch.positions[row], hash, {text + name.offset, name.size},
                      [&](Bytes& out) {
                        if (is_whole_value) append_whole_value(batch, row, out);
                        for (const ColumnView column : cells) append_cell(out, column, row, text);
                      });
    } else if (op == Op::truncate) {
      for (RowBatch& each : batches) each.add({batch.stamp(row)});
    } else if (is_own || tracks_versions_ || (may_be_doubted && find_excluding_flaw(batch, row) != nullptr)) {
      // Where rows have versions, one that is not the features' still replaces one that was.
      add_in_full(batch, row, share, spare);
    }
  }
  return batches;
}

[[gnu::noinline]] void RowMaker::add_in_full(const SourceBatch& batch, std::size_t row, RowBatch& out,
                                             Bytes& spare) const {
  const KeyColumn& key = key_column(batch, key_);
  Stamp stamp = batch.stamp(row);
  const bool is_left_out = find_excluding_flaw(batch, row) != nullptr;
  stamp.foreign = !is_own(batch, row) && !is_left_out;
  spare.clear();
  if (stamp.op == Op::put && is_left_out) {
    append_left_out(spare);
    stamp.degraded = plan_.aggregates.empty();
  } else if (stamp.op == Op::put && (!stamp.foreign || has_placeholders_)) {
    append_cells(batch, row, spare);
    stamp.degraded = is_degraded(batch, row) || (can_be_doubted_ && plan_.aggregates.empty() &&
                                                 is_doubted(batch, row, doubt_fields_.at(0)));
    stamp.unfilled = has_placeholders_ && is_unfilled(batch, row);
  }
  const Span payload = spare.since(0);
  if (rows_.layout.shape == HistoryShape::multiset)
    spare.write(reinterpret_cast<const char*>(&stamp.digest), sizeof stamp.digest);
  if (rows_.layout.shape == HistoryShape::table)
    spare.append(batch.text(key_column(batch, primary_key_).texts[row]));
  const Span identity = spare.since(payload.size);
  const std::size_t matches_begin = spare.size();
  for (std::size_t index = 0; index < matches_.size(); ++index) {
    if (!append_match(spare, index, batch, matches_[index], row)) spare.truncate(spare.size() - 1);
  }
  out.add({stamp, key.hashes[row], batch.text(key.texts[row]), spare[payload], spare[identity],
           spare[spare.since(matches_begin)]});
}

const std::string* RowMaker::find_excluding_flaw(const SourceBatch& batch, std::size_t row) const {
  if (!can_be_doubted_ || !batch.flags[row].may_be_flawed || key_column(batch, key_).flags[row].is_null)
    return nullptr;
  return expressions_.find_excluding_flaw(batch, where_, row);
}

bool RowMaker::is_doubted(const SourceBatch& batch, std::size_t row, const std::vector<FieldId>& fields) {
  return batch.records.frames[row].is_degraded || find_flaw(batch.records, fields, row) != nullptr;
}

void RowMaker::append_left_out(Bytes& out) const {
  if (plan_.aggregates.empty() && rows_.layout.is_whole_value) return append_cell(out, Value::of_json("{}"));
  for (std::size_t column = 0; column < values_.size(); ++column) {
    const bool is_doubt = !plan_.aggregates.empty() && rows_.columns[column].use == ColumnUse::doubt;
    append_cell(out, is_doubt ? Value::of_integer(1) : Value{});
  }
}

void RowMaker::append_cells(const SourceBatch& batch, std::size_t row, Bytes& out) const {
  const RecordBatch& records = batch.records;
  if (!plan_.aggregates.empty()) {
    for (std::size_t column = 0; column < cells_.size(); ++column) {
      const auto doubt = doubt_fields_.find(column);
      const bool has_doubt = doubt != doubt_fields_.end() && is_doubted(batch, row, doubt->second);
      append_cell(out, has_doubt ? Value::of_integer(0)
                                 : cell_column(batch, cells_[column]).value(row, records.bytes));
    }
  } else if (rows_.layout.is_whole_value) {
    append_whole_value(batch, row, out);
  } else {
    for (const FieldId field : values_) {
      const Value value = records.value(field, row);
      if (has_placeholders_ && is_placeholder(value)) {
        append_cell(out, {ValueKind::unchanged});
      } else {
        append_cell(out, value);
      }
    }
  }
}

void RowMaker::append_whole_value(const SourceBatch& batch, std::size_t row, Bytes& out) const {
  if (plan_.store) return append_cell(out, Value::of_json(carried_json(batch.records, row)));
  const std::string_view event = batch.records.event(row);
  if (!event.ends_with(partial_mark)) return append_cell(out, Value::of_text(ValueKind::json, event));
  append_cell(out, Value::of_text(ValueKind::json,
                                  std::string(event.substr(0, event.size() - partial_mark.size())) + '}'));
}

[[gnu::always_inline]] inline bool RowMaker::is_degraded(const SourceBatch& batch, std::size_t row) const {
  if (partial_ == FieldId::none) return false;
  return batch.records.column(partial_).kind(row) != ValueKind::null ||
         (rows_.layout.is_whole_value && batch.records.event(row).ends_with(partial_mark));
}

bool RowMaker::is_unfilled(const SourceBatch& batch, std::size_t row) const {
  if (rows_.layout.is_whole_value) return !plan_.store && holds_placeholder(batch.records.event(row));
  return std::ranges::any_of(values_,
                             [&](FieldId field) { return is_placeholder(batch.records.value(field, row)); });
}

/// What a notification says of the values that are in its store: `{}` if it says nothing.
std::string RowMaker::carried_json(const RecordBatch& records, std::size_t row) const {
  const auto carried = [&](std::size_t index) {
    const Value inside = records.value(carried_[index], row);
    return inside.is_null() && plan_.values ? records.value(values_[index], row) : inside;
  };
  bool carries = false;
  for (std::size_t index = 0; index < carried_.size(); ++index) carries |= !carried(index).is_null();
  if (!carries) return "{}";
  if (!plan_.values) return carried(0).json();
  std::string json;
  for (std::size_t index = 0; index < carried_.size(); ++index)
    json += rows_.layout.labels[index] + carried(index).json();
  return json + '}';
}

std::string RowMaker::describe_flaw(const SourceBatch& batch, std::size_t row, std::size_t feature) const {
  const auto fields = feature_fields_.find(feature);
  // A delete may have fillers in all but its key.
  if (fields == feature_fields_.end() || batch.flags[row].op != Op::put) return {};
  const std::string* flaw = filter_column(batch, where_)[row] ? find_flaw(batch.records, fields->second, row)
                                                              : find_excluding_flaw(batch, row);
  if (flaw == nullptr) return {};
  const std::string& name = topology_.plan.features[feature].name;
  if (key_column(batch, key_).flags[row].is_null)
    return fmt::format("{}, and `{}` has no key for it", *flaw, name);
  return fmt::format(
      "{}, so the answers of `{}` that rest on it are `partial`; mend it at its producer, or test for it "
      "with `case`",
      *flaw, name);
}

std::string RowMaker::flaw(const SourceBatch& batch, std::size_t row, std::size_t feature) const {
  if (std::string flaw = describe_flaw(batch, row, feature); !flaw.empty()) return flaw;
  const Op op = batch.flags[row].op;
  const bool is_foreign = !is_own(batch, row);
  if (op == Op::truncate || (is_foreign && !tracks_versions_)) return {};
  const FeaturePlan& plan = topology_.plan.features[feature];
  std::vector<RowColumn> read;
  if (op == Op::put && !is_foreign) add_columns(read, plan);
  for (auto column = read.rbegin(); column != read.rend(); ++column) {
    const auto number =
        static_cast<std::size_t>(std::ranges::find(rows_.columns, *column) - rows_.columns.begin());
    if (cell_column(batch, cells_[number]).kind(row) == ValueKind::bad)
      return describe_bad_number(plan, column->field, batch.records.value(values_[number], row));
  }
  const std::string* name = primary_key_shape_.find_unusable(batch.records, row);
  if (name == nullptr && !is_foreign) name = key_shape_.find_unusable(batch.records, row);
  return name == nullptr ? std::string() : KeyShape::describe(*name);
}

std::string RowMaker::describe_bad_number(const FeaturePlan& feature, const std::string& field,
                                          const Value& value) const {
  std::string remedy = "mend it at its producer, or leave such records out with `where`";
  if (source_.format == Format::debezium && value.is_string()) {
    remedy =
        fmt::format("if it is a decimal in base64, give its scale, as in `decimals = {{ {} = 2 }}`", field);
  } else if (source_.format != Format::jsonl && value.text.find(',') != std::string_view::npos) {
    remedy += "; in CSV, `decimal` says how numbers are written";
  }
  return fmt::format(
      "`{}` is {}, which is not a number, so the answers of `{}` that lack it are `partial`; {}",
      expression_of_field(field).empty() ? field : expression_of_field(field), excerpt(value.json()),
      feature.name, remedy);
}

}  // namespace tidegate
