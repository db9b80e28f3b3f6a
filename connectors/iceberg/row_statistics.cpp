#include "connectors/iceberg/row_statistics.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <bit>

#include "base/json_text.hpp"

namespace tidegate::iceberg {

RowStatistics::RowStatistics(const ColumnType& columns, const std::vector<PartitionField>& spec)
    : columns_(columns), partition_(spec.size()) {
  add_leaves(columns);
  for (const PartitionField& field : spec) {
    const auto leaf =
        std::ranges::find(leaves_, field.source_id, [](const Leaf& one) { return one.type->field_id; });
    spec_.emplace_back(Transform(field, columns), leaf == leaves_.end() ? 0 : leaf - leaves_.begin());
  }
}

void RowStatistics::add_leaves(const ColumnType& record) {
  for (const ColumnType& member : record.children) {
    if (member.kind == ColumnType::Kind::record) add_leaves(member);
    if (member.kind < ColumnType::Kind::list) leaves_.push_back({&member});
  }
}

void RowStatistics::read_value(const ColumnType& type, RowCursor& row, bool is_absent, Leaf*& leaf) {
  using Kind = ColumnType::Kind;
  Cell cell{is_absent || row.is_null()};
  if (cell.is_null && !is_absent && type.is_required)
    throw ConfigError(
        fmt::format("the column {} is required, but a row has no value that fits it; make it optional",
                    json_string(type.name)));
  if (type.kind == Kind::record) {
    for (const ColumnType& member : type.children) read_value(member, row, cell.is_null, leaf);
    return;
  }
  if (type.kind == Kind::list) {
    Leaf* none = nullptr;
    const std::int64_t count = cell.is_null ? 0 : row.integer();
    for (std::int64_t element = 0; element < count; ++element)
      read_value(type.children.front(), row, false, none);
    if (count > 0) row.integer();
    return;
  }
  if (!cell.is_null) {
    if (type.kind == Kind::varchar) {
      cell.text = row.text();
    } else if (type.kind == Kind::real) {
      cell.real = row.real();
    } else if (type.kind == Kind::decimal) {
      cell.integer = std::bit_cast<WideInteger>(row.wide());
    } else {
      cell.integer = type.kind == Kind::boolean ? static_cast<std::int64_t>(row.boolean()) : row.integer();
    }
  }
  if (leaf != nullptr) (leaf++)->value = cell;
}

void RowStatistics::read(std::string_view row) {
  RowCursor cursor(row);
  Leaf* leaf = leaves_.data();
  for (const ColumnType& column : columns_.children) read_value(column, cursor, false, leaf);
}

const Partition& RowStatistics::partition_of(std::string_view row) {
  read(row);
  for (std::size_t field = 0; field < spec_.size(); ++field) {
    const Leaf& leaf = leaves_[spec_[field].second];
    PartitionValue value;
    if (!leaf.value.is_null && leaf.type->kind == ColumnType::Kind::varchar) {
      value = std::string(leaf.value.text);
    } else if (!leaf.value.is_null) {
      value = static_cast<std::int64_t>(leaf.value.integer);
    }
    partition_[field] = spec_[field].first.apply(value);
  }
  return partition_;
}

void RowStatistics::add(std::string_view row) {
  const auto is_less = [](const Cell& one, const Cell& other) {
    return one.integer < other.integer || one.real < other.real || one.text < other.text;
  };
  read(row);
  ++rows_;
  for (Leaf& leaf : leaves_) {
    leaf.nulls += leaf.value.is_null ? 1 : 0;
    if (leaf.value.is_null) continue;
    if (leaf.least.is_null || is_less(leaf.value, leaf.least)) leaf.least = leaf.value;
    if (leaf.greatest.is_null || is_less(leaf.greatest, leaf.value)) leaf.greatest = leaf.value;
  }
}

std::string RowStatistics::bound_of(const ColumnType& type, const Cell& cell, bool is_lower) {
  using Kind = ColumnType::Kind;
  if (type.kind == Kind::real) {
    // Iceberg puts the negative zero first.
    const double number = cell.real != 0 ? cell.real : is_lower ? -0.0 : 0.0;
    return type.is_narrow ? little_endian(std::bit_cast<std::int32_t>(static_cast<float>(number)), 4)
                          : little_endian(std::bit_cast<std::int64_t>(number), 8);
  }
  if (type.kind != Kind::decimal)
    return little_endian(static_cast<std::int64_t>(cell.integer), type.kind == Kind::boolean ? 1
                                                                  : type.kind == Kind::date || type.is_narrow
                                                                      ? 4
                                                                      : 8);
  // The fewest bytes that keep the sign, the highest first.
  const auto bytes = std::bit_cast<RowCursor::Wide>(cell.integer);
  std::string text(bytes.rbegin(), bytes.rend());
  while (text.size() > 1 && text[0] == (static_cast<signed char>(text[1]) < 0 ? '\xff' : '\0'))
    text.erase(0, 1);
  return text;
}

void RowStatistics::describe(ManifestEntry& file) {
  constexpr std::size_t longest_bound = 64;
  file.rows = std::exchange(rows_, 0);
  for (Leaf& next : leaves_) {
    const Leaf leaf = std::exchange(next, {next.type});
    const std::int64_t id = leaf.type->field_id;
    file.value_counts[id] = file.rows;
    file.null_counts[id] = leaf.nulls;
    if (leaf.least.is_null) continue;
    if (leaf.type->kind != ColumnType::Kind::varchar) {
      file.lower_bounds[id] = bound_of(*leaf.type, leaf.least, true);
      file.upper_bounds[id] = bound_of(*leaf.type, leaf.greatest, false);
      continue;
    }
    file.lower_bounds[id] = first_characters(leaf.least.text, longest_bound);
    if (first_characters(leaf.greatest.text, longest_bound) == leaf.greatest.text)
      file.upper_bounds[id] = leaf.greatest.text;
  }
}

}  // namespace tidegate::iceberg
