#include "storage/checkpoint/row_gaps.hpp"

#include <optional>

#include "base/cells.hpp"

namespace tidegate {
namespace {

bool holds_numbers(ColumnUse use) {
  return use == ColumnUse::sum || use == ColumnUse::order;
}

std::optional<Value> known_cell(const std::vector<RowColumn>& columns, const std::vector<Value>& cells,
                                const RowColumn& wanted) {
  if (!holds_numbers(wanted.use) && wanted.use != ColumnUse::count) return std::nullopt;
  for (std::size_t column = 0; column < cells.size(); ++column) {
    const Value& cell = cells[column];
    const bool is_plain = cell.kind == ValueKind::integer || cell.kind == ValueKind::real || cell.is_null();
    if (columns[column].field == wanted.field && holds_numbers(columns[column].use) && is_plain) return cell;
  }
  return std::nullopt;
}

}  // namespace

std::string_view RowGaps::fill(std::string_view cells, EventTime time, const std::vector<RowColumn>& columns,
                               Bytes& spare) {
  std::vector<Value> old;
  for (std::string_view rest = cells; old.size() < columns.size();) {
    const std::optional<Value> cell = take_cell(rest);
    if (!cell) break;
    old.push_back(*cell);
  }
  if (old.size() == columns.size()) return cells;
  cells_from.resize(std::max(cells_from.size(), columns.size()));
  // A null that an earlier edit has put in stands for no value.
  for (std::size_t column = 0; column < old.size(); ++column) {
    if (old[column].is_null() && time < cells_from[column]) old[column] = {ValueKind::bad};
  }
  spare.clear();
  spare.append(cells);
  for (std::size_t column = old.size(); column < columns.size(); ++column) {
    const std::optional<Value> cell = known_cell(columns, old, columns[column]);
    append_cell(spare, cell.value_or(Value{}));
    if (!cell) cells_from[column] = std::max(cells_from[column], time + Duration{1});
  }
  return spare.view();
}

}  // namespace tidegate
