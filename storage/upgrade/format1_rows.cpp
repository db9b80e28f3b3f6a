#include "storage/upgrade/format1_rows.hpp"

#include <algorithm>
#include <cmath>

#include "base/cells.hpp"
#include "base/failure.hpp"
#include "base/json_members.hpp"
#include "base/keys.hpp"
#include "storage/aggregate/aggregator.hpp"
#include "storage/aggregate/cell_rules.hpp"
#include "storage/aggregate/totals.hpp"
#include "storage/history/partial_mark.hpp"
#include "storage/history/unchanged.hpp"

namespace tidegate {
namespace {

/// Only an integer of 64 bits has a rest.
bool is_sound(Number number) {
  return std::isfinite(number.nearest) && (number.rest == 0 || std::abs(number.nearest) <= 0x1p64);
}

[[noreturn]] void refuse_old_row() {
  throw Failure("the state is damaged: a row of format 1 has values that cannot be read");
}

RowView unpack_old_row(Unpacker& in) {
  constexpr std::uint64_t op_bits = 7, foreign_bit = 8, unfilled_bit = 16, late_bit = 32, extended_bit = 64;
  const std::uint64_t flags = in.count();
  RowView row{{.time = in.event_time()}};
  Stamp& stamp = row.stamp;
  stamp.op = static_cast<Op>(flags & op_bits);
  stamp.foreign = (flags & foreign_bit) != 0;
  stamp.unfilled = (flags & unfilled_bit) != 0;
  stamp.partition = static_cast<std::uint32_t>(in.count());
  stamp.position = in.position();
  row.key = in.text();
  row.hash = hash_text(row.key);
  row.payload = in.text();
  stamp.visible = (flags & late_bit) != 0 ? in.event_time() : stamp.time;
  if ((flags & extended_bit) == 0) return row;
  stamp.revision = in.number();
  stamp.digest = in.count();
  row.identity = in.text();
  row.matches = in.text();
  return row;
}

/// A tag, and then those that the tag names of a Number, a sortable value and a key text.
struct OldCell {
  static constexpr unsigned present = 1, has_number = 2, has_text = 4, unchanged = 8, has_sortable = 16;

  explicit OldCell(std::string_view& bytes) : tag(static_cast<std::uint8_t>(take(bytes, 1).front())) {
    const auto take_text = [&] {
      return take(bytes, load<std::uint32_t>(take(bytes, sizeof(std::uint32_t)).data()));
    };
    if ((tag & has_number) != 0) number = load<Number>(take(bytes, sizeof(Number)).data());
    if ((tag & has_sortable) != 0) sortable = take_text();
    if ((tag & has_text) != 0) text = take_text();
    if (!is_sound(number)) refuse_old_row();
  }

  static std::string_view take(std::string_view& bytes, std::size_t count) {
    if (count > bytes.size()) refuse_old_row();
    return std::exchange(bytes, bytes.substr(count)).substr(0, count);
  }

  Value as(ColumnUse use, Bytes& spare) const {
    if (tag == unchanged) return {ValueKind::unchanged};
    if ((tag & present) == 0) return {};
    if (use == ColumnUse::count) return Value::of_integer(1);
    if (use == ColumnUse::distinct) return Value::of_text(ValueKind::escaped, text);
    if ((tag & has_number) != 0) return cell_of_number(number, spare);
    return (tag & has_sortable) != 0 ? Value::of_text(ValueKind::sortable, sortable) : Value{ValueKind::bad};
  }

  unsigned tag;
  Number number;
  std::string_view sortable, text;
};

/// One field of a key's folded rows.
struct OldTotals {
  OldTotals(Unpacker& in, std::int64_t rows)
      : present(in.integer()), numbers(in.integer()), least(in.number()), greatest(in.number()) {
    if (numbers < 0 || numbers > present || present > rows || !is_sound(least) || !is_sound(greatest))
      refuse_old_row();
    sum.unpack(in);
    for (auto left = in.count(); left > 0; --left) distinct.push_back(in.text());
  }

  void add_to(Totals& totals) const {
    Bytes spare;
    // The bounds are values like any other. An integer that a double cannot hold is now counted apart.
    if (numbers > 0) totals.add(cell_of_number(least, spare));
    if (numbers > 1) totals.add(cell_of_number(greatest, spare));
    if (!totals.others) totals.others = std::make_unique<Totals::Others>();
    const std::int64_t between = numbers - std::min<std::int64_t>(numbers, 2);
    if (totals.numbers > 0) {
      totals.numbers += between;
    } else if (between > 0) {
      const std::string bound(cell_of_number(least, spare).text);
      totals.others->bounds.widen(between, bound, bound);
    }
    totals.others->count = present - totals.numbers;
    totals.others->bounds.merge(sortables);
    totals.whole = 0;
    totals.rest = {};
    totals.rest.add(sum);
    if (totals.others->count == 0) totals.others.reset();
  }

  std::int64_t present, numbers;
  Number least, greatest;
  ExactSum sum;
  std::vector<std::string_view> distinct;
  SortableBounds sortables;
};

}  // namespace

Format1Rows::Format1Rows(const FeaturePlan& feature) : feature_(feature) {
  add_columns(columns_, feature);
  for (const RowColumn& column : columns_) {
    if (field_of(column) == fields_.size()) fields_.push_back(column.field);
  }
}

std::size_t Format1Rows::field_of(const RowColumn& column) const {
  return static_cast<std::size_t>(std::ranges::find(fields_, column.field) - fields_.begin());
}

RowView Format1Rows::next(Unpacker& in) {
  RowView row = unpack_old_row(in);
  payload_.clear();
  if (row.stamp.op == Op::folded) {
    append_folded(row.payload);
  } else {
    append_values(row.payload, row.stamp);
  }
  row.payload = payload_.view();
  return row;
}

RowView Format1Rows::next_tracked(Unpacker& in) {
  RowView row = unpack_old_row(in);
  const std::size_t owner_size = row.payload.find(match_separator) + 1;
  payload_.clear();
  payload_.append(row.payload.substr(0, owner_size));
  append_values(row.payload.substr(owner_size), row.stamp);
  row.payload = payload_.view();
  return row;
}

void Format1Rows::append_values(std::string_view old, Stamp& stamp) {
  if (old.empty()) return;
  return feature_.aggregates.empty() ? append_json_values(old, stamp) : append_aggregated(old);
}

void Format1Rows::append_json_values(std::string_view json, Stamp& stamp) {
  // What a notification carries for a store need not be an object.
  spare_.clear();
  for (const std::string_view part : {std::string_view(R"({"":)"), json, std::string_view("}")})
    spare_.append(part);
  if (validator_.read(spare_.view()) != nullptr) refuse_old_row();
  if (feature_.store) return append_cell(payload_, Value::of_json(json));

  std::string object(json);
  stamp.degraded = json.ends_with(partial_mark);
  if (stamp.degraded) object.replace(object.size() - partial_mark.size(), partial_mark.size(), "}");
  if (!feature_.values) return append_cell(payload_, Value::of_json(object));
  for_each_member(object, [&](std::string_view /*name*/, std::string_view value) {
    append_cell(payload_, stamp.unfilled && is_placeholder(value) ? Value{ValueKind::unchanged}
                                                                  : Value::of_json(value));
  });
}

void Format1Rows::append_aggregated(std::string_view old) {
  std::vector<OldCell> cells;
  while (!old.empty()) cells.emplace_back(old);
  if (cells.size() != fields_.size()) refuse_old_row();
  for (const RowColumn& column : columns_)
    append_cell(payload_, cells[field_of(column)].as(column.use, spare_));
}

void Format1Rows::append_folded(std::string_view old) {
  Unpacker in(old);
  Summary summary(columns_);
  summary.rows = in.integer();
  summary.newest = in.event_time();
  std::vector<OldTotals> fields;
  while (fields.size() < fields_.size()) fields.emplace_back(in, summary.rows);
  while (!in.done()) {
    const std::uint64_t field = in.count();
    if (field >= fields.size()) refuse_old_row();
    fields[field].sortables = {};
    fields[field].sortables.unpack(in, fields[field].present - fields[field].numbers);
  }

  for (std::size_t number = 0; number < columns_.size(); ++number) {
    const OldTotals& field = fields[field_of(columns_[number])];
    Accumulator& accumulator = *summary.columns[number];
    if (columns_[number].use == ColumnUse::distinct) {
      for (const std::string_view text : field.distinct)
        accumulator.keep(Value::of_text(ValueKind::escaped, text), {});
    } else if (columns_[number].use != ColumnUse::count) {
      field.add_to(*accumulator.totals());
    } else if (field.present > 0) {
      accumulator.totals()->add_integers(field.present, field.present, 1, 1);
    }
  }
  Packer out(payload_);
  summary.pack(out);
}

}  // namespace tidegate
