#pragma once

#include <cmath>
#include <cstddef>
#include <optional>

#include "base/value.hpp"
#include "storage/aggregate/sortable.hpp"

namespace tidegate {

/// The double that is nearest to a cell's number, if it has one.
inline std::optional<double> nearest_double(const Value& cell) {
  if (cell.kind == ValueKind::integer) return static_cast<double>(cell.integer());
  if (cell.kind == ValueKind::real) return cell.real();
  if (cell.kind != ValueKind::sortable || kind_of_sortable(cell.text) != SortableKind::wide_integer)
    return std::nullopt;
  return static_cast<double>(integer_of_sortable(cell.text));
}

/// The quantile of `count` numbers, of which `at(rank)` gives one, from 0 for the least. It is rounded in the
/// same steps as DuckDB's `quantile_cont`.
template <class At>
Value quantile_of(std::size_t count, double fraction, At at) {
  if (count == 0) return {};
  const double place = static_cast<double>(count - 1) * fraction;
  const auto rank = static_cast<std::size_t>(place);
  const double share = place - static_cast<double>(rank);
  const double low = at(rank);
  return Value::of_real(share == 0 ? low : std::fma(low, 1 - share, at(rank + 1) * share));
}

}  // namespace tidegate
