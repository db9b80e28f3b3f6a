#include "storage/cells.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "messages/json_text.hpp"
#include "messages/words.hpp"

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

bool are_cells(std::string_view bytes, std::size_t count) {
  for (; count > 0; --count) {
    if (bytes.empty()) return false;
    const Cell cell{static_cast<std::uint8_t>(bytes.front())};
    bytes.remove_prefix(1);
    if (cell.tag == 0 || cell.tag == Cell::unchanged) continue;
    if (cell.tag > Cell::unchanged || !cell.is(Cell::present)) return false;
    if (cell.is(Cell::has_number)) {
      if (bytes.size() < sizeof(Number) || !std::isfinite(load<double>(bytes.data()))) return false;
      bytes.remove_prefix(sizeof(Number));
    }
    if (!cell.is(Cell::has_text)) continue;
    if (bytes.size() < sizeof(std::uint32_t)) return false;
    const std::size_t size = sizeof(std::uint32_t) + load<std::uint32_t>(bytes.data());
    if (bytes.size() < size) return false;
    bytes.remove_prefix(size);
  }
  return bytes.empty();
}

}  // namespace tidegate
