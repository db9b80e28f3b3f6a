#include "storage/history/row_check.hpp"

#include <fmt/core.h>
#include <cmath>

#include "base/cells.hpp"
#include "base/json_text.hpp"
#include "base/keys.hpp"
#include "storage/aggregate/cell_rules.hpp"
#include "storage/history/versions.hpp"

namespace tidegate {

bool has_cells(const RowSet& row_set, const RowView& row) {
  return row.stamp.op < Op::truncate &&
         (row_set.layout.shape == HistoryShape::window || is_standing(row.stamp) || !row.payload.empty());
}

RowCheck::RowCheck(const Topology& topology, const RowSet& row_set)
    : row_set_(row_set),
      feature_(topology.first_feature(row_set)),
      is_debezium_(topology.plan.sources[row_set.source].format == Format::debezium) {}

void RowCheck::check_row(const RowView& row) {
  const Stamp& stamp = row.stamp;
  const bool is_window = row_set_.layout.shape == HistoryShape::window;
  if (is_window && stamp.op == Op::folded) return;
  if (stamp.op > Op::truncate || (stamp.unfilled && !is_debezium_)) refuse("is of an unknown kind");
  check_cells(stamp, row.payload, is_window || is_standing(stamp));
}

void RowCheck::check_tracked(const RowView& row) {
  if (row.stamp.op > Op::erase || row.stamp.unfilled) refuse("is of an unknown kind");
  const std::size_t owner_end = row.payload.find(match_separator);
  if (owner_end == std::string_view::npos) refuse("has no owner");
  check_cells(row.stamp, row.payload.substr(owner_end + 1), is_debezium_ && is_standing(row.stamp));
}

void RowCheck::check_cells(const Stamp& stamp, std::string_view cells, bool are_read) {
  if (std::isnan(stamp.revision.nearest)) refuse("has a revision that is not a number");
  // Values that no answer shows may be absent. If they are there, they can still fill a placeholder.
  if (cells.empty() && !are_read) return;
  const bool aggregates = !feature_.aggregates.empty();
  const std::size_t width = aggregates ? row_set_.columns.size() : row_set_.layout.width();
  for (std::size_t column = 0; column < width; ++column) {
    const std::optional<Value> cell = take_cell(cells);
    if (!cell || (aggregates && !is_cell_of(row_set_.columns[column].use, *cell)))
      refuse("has values that cannot be read");
    const bool is_shown =
        !aggregates || (row_set_.columns[column].use == ColumnUse::value && is_span(cell->kind));
    if (is_shown && !is_passed_on(*cell)) refuse("has values that cannot be read");
  }
  if (!cells.empty()) refuse("has values that cannot be read");
}

/// Whether it is valid as JSON, since it goes into decisions as it is.
bool RowCheck::is_passed_on(const Value& cell) {
  if (cell.kind == ValueKind::bad || cell.kind == ValueKind::sortable) return false;
  if (!is_span(cell.kind)) return true;
  if (cell.kind == ValueKind::number) return is_json_number(cell.text);
  padded_.clear();
  padded_.append(R"({"":)");
  append_json(padded_, cell);
  padded_.append('}');
  return reader_.read(padded_.view()) == nullptr;
}

void RowCheck::refuse(std::string_view fault) const {
  throw Failure(fmt::format("the state is damaged: a row of `{}` {}", feature_.name, fault));
}

}  // namespace tidegate
