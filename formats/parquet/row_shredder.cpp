#include "formats/parquet/row_shredder.hpp"

#include <stdexcept>
#include <utility>

namespace tidegate::pages {
namespace {

LeafColumn leaf_column_of(const ColumnType& type, std::size_t (*decimal_bytes)(int)) {
  using Leaf = LeafColumn::Kind;
  // Times and computed numbers seldom repeat, and finding that out would cost more than writing them.
  switch (type.kind) {
    case ColumnType::Kind::boolean:
      return {.kind = Leaf::boolean, .width = sizeof(std::uint16_t), .may_repeat_values = false};
    case ColumnType::Kind::bigint:
      return type.is_narrow ? LeafColumn{Leaf::int32, 4} : LeafColumn{Leaf::int64, 8};
    case ColumnType::Kind::ubigint:
      return {Leaf::uint64, 8};
    case ColumnType::Kind::real:
      return {.kind = type.is_narrow ? Leaf::float32 : Leaf::float64,
              .width = type.is_narrow ? sizeof(float) : sizeof(double),
              .may_repeat_values = false};
    case ColumnType::Kind::decimal:
      return {Leaf::decimal, decimal_bytes(type.precision)};
    case ColumnType::Kind::date:
      return {Leaf::int32, 4};
    case ColumnType::Kind::timestamp:
      return {.kind = Leaf::int64, .width = 8, .may_repeat_values = false};
    default:
      return {};
  }
}

void require_nullable(const ColumnType& type) {
  if (type.is_required)
    throw std::invalid_argument("the column `" + type.name + "` is required, but a row has null there");
}

}  // namespace

RowShredder::RowShredder(const ColumnType& row, std::size_t (*decimal_bytes)(int)) {
  for (const ColumnType& column : row.children) fields_.push_back(plan_field(column, 0, 0, decimal_bytes));
}

RowShredder::Field RowShredder::plan_field(const ColumnType& type, int outer_definition, int repetition,
                                           std::size_t (*decimal_bytes)(int)) {
  Field field{type, static_cast<std::uint16_t>(outer_definition + (type.is_required ? 0 : 1)),
              static_cast<std::uint16_t>(repetition), columns_.size()};
  // A list has one more level of each kind, which says that it has an element, and a further one.
  const int step = type.kind == ColumnType::Kind::list ? 1 : 0;
  if (step != 0 || type.kind == ColumnType::Kind::record) {
    for (const ColumnType& child : type.children)
      field.children.push_back(plan_field(child, field.definition + step, repetition + step, decimal_bytes));
  } else {
    LeafColumn column = leaf_column_of(type, decimal_bytes);
    column.max_definition = field.definition;
    column.max_repetition = field.repetition;
    columns_.emplace_back(column);
  }
  field.end_column = columns_.size();
  return field;
}

[[gnu::always_inline]] inline void RowShredder::add_value(const Field& field, std::uint16_t repetition,
                                                          RowCursor& row) {
  if (row.is_null()) return add_null(field, repetition);
  if (!field.children.empty()) {
    row = add_nested(field, repetition, row);
    return;
  }
  ColumnEncoder& column = columns_[field.first_column];
  column.add_levels(field.definition, repetition);
  using enum LeafColumn::Kind;
  const LeafColumn::Kind kind = column.column().kind;
  if (kind == int64) return column.add_number(row.integer());
  if (kind == float64) return column.add_number(row.real());
  if (kind == text) return column.add_text(row.text());
  if (kind == boolean) return column.add_number(static_cast<std::uint16_t>(row.boolean()));
  if (kind == int32) return column.add_number(static_cast<std::int32_t>(row.integer()));
  if (kind == float32) return column.add_number(static_cast<float>(row.real()));
  if (kind == decimal) return column.add_decimal(row.text());
  column.add_number(load<std::uint64_t>(row.wide().data()));
}

template <class Read>
void RowShredder::add_numbers(const Field& field, std::span<RowCursor> rows, Read read) {
  ColumnEncoder& column = columns_[field.first_column];
  const std::uint16_t definition = field.definition;
  auto [levels, values] = column.open_entries(rows.size());
  bool has_null = false;
  for (RowCursor& kept : rows) {
    RowCursor row = kept;
    const bool is_null = row.is_null();
    has_null |= is_null;
    *levels++ = static_cast<std::uint16_t>(definition - (is_null ? 1 : 0));
    if (!is_null) values = store(values, read(row));
    kept = row;
  }
  column.close_entries(values);
  if (has_null) require_nullable(field.type);
}

void RowShredder::shred() {
  cursors_.clear();
  for (const std::size_t start : std::span(starts_).first(std::exchange(waiting_, 0)))
    cursors_.emplace_back(rows_.view().substr(start));
  for (const Field& field : fields_) {
    const auto is = [&](LeafColumn::Kind kind) {
      return field.children.empty() && columns_[field.first_column].column().kind == kind;
    };
    if (is(LeafColumn::Kind::int64)) {
      add_numbers(field, cursors_, [](RowCursor& row) { return row.integer(); });
    } else if (is(LeafColumn::Kind::float64)) {
      add_numbers(field, cursors_, [](RowCursor& row) { return row.real(); });
    } else if (is(LeafColumn::Kind::boolean)) {
      add_numbers(field, cursors_, [](RowCursor& row) { return static_cast<std::uint16_t>(row.boolean()); });
    } else {
      for (RowCursor& row : cursors_) add_value(field, 0, row);
    }
  }
  rows_.clear();
}

RowCursor RowShredder::add_nested(const Field& field, std::uint16_t repetition, RowCursor row) {
  if (field.type.kind == ColumnType::Kind::record) {
    for (const Field& member : field.children) add_value(member, repetition, row);
    return row;
  }
  const Field& element = field.children.front();
  const std::int64_t count = row.integer();
  for (std::int64_t number = 0; number < count; ++number)
    add_value(element, number == 0 ? repetition : element.repetition, row);
  if (count == 0) {
    add_gap(field, field.definition, repetition);
  } else {
    row.integer();
  }
  return row;
}

void RowShredder::add_null(const Field& field, std::uint16_t repetition) {
  require_nullable(field.type);
  add_gap(field, field.definition - 1, repetition);
}

void RowShredder::add_gap(const Field& field, int definition, std::uint16_t repetition) {
  for (std::size_t column = field.first_column; column < field.end_column; ++column)
    columns_[column].add_levels(static_cast<std::uint16_t>(definition), repetition);
}

}  // namespace tidegate::pages
