#include "storage/cells.hpp"

#include <algorithm>
#include <bit>

#include "messages/json_text.hpp"

namespace tidegate {

static_assert(std::endian::native == std::endian::little, "cells are stored as they are in memory");

std::vector<Column> columns_of(const FeaturePlan& feature) {
  std::vector<Column> columns;
  for (const Aggregate& aggregate : feature.aggregates) {
    if (aggregate.field.empty()) continue;
    auto column = std::find_if(columns.begin(), columns.end(),
                               [&](const Column& known) { return known.field == aggregate.field; });
    if (column == columns.end()) column = columns.insert(column, {aggregate.field});
    column->sums |= aggregate.fold == Fold::sum || aggregate.fold == Fold::avg;
    column->orders |= aggregate.fold == Fold::min || aggregate.fold == Fold::max;
    column->distinct |= aggregate.fold == Fold::distinct;
  }
  return columns;
}

void append_cell(Bytes& out, const Column& column, std::string_view json) {
  if (json.empty()) return out.append('\0');
  const bool numeric = json.front() == '-' || (json.front() >= '0' && json.front() <= '9');
  const auto number = numeric && (column.sums || column.orders) ? Number::parse(json) : std::nullopt;
  out.append(static_cast<char>(Cell::present | (number ? Cell::has_number : 0) |
                               (column.distinct ? Cell::has_text : 0)));
  if (number) out.write(reinterpret_cast<const char*>(&*number), sizeof(Number));
  if (!column.distinct) return;
  const Span length = out.append(std::string_view{"\0\0\0\0", sizeof(std::uint32_t)});
  const std::size_t begin = out.size();
  append_key_text(out, json);
  const std::uint32_t size = out.since(begin).size;
  std::memcpy(out.data() + length.offset, &size, sizeof size);
}

void append_unchanged_cell(Bytes& out) {
  out.append(static_cast<char>(Cell::unchanged));
}

}  // namespace tidegate
