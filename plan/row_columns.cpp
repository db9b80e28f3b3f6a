#include "plan/row_columns.hpp"

#include <algorithm>

namespace tidegate {
namespace {

ColumnUse use_of(AggregateFunction function) {
  if (function == AggregateFunction::count) return ColumnUse::count;
  if (function == AggregateFunction::distinct) return ColumnUse::distinct;
  if (function == AggregateFunction::first || function == AggregateFunction::last) return ColumnUse::value;
  return function == AggregateFunction::min || function == AggregateFunction::max ? ColumnUse::order
                                                                                  : ColumnUse::sum;
}

}  // namespace

RowColumn column_of(const FeaturePlan& feature, const Aggregate& aggregate) {
  const auto is_used = [&](ColumnUse use) {
    return std::ranges::any_of(feature.aggregates, [&](const Aggregate& other) {
      return other.field == aggregate.field && use_of(other.function) == use;
    });
  };
  const ColumnUse own = use_of(aggregate.function);
  if (own == ColumnUse::distinct || own == ColumnUse::value) return {aggregate.field, own};
  // A field that is summed holds numbers, for `min` and `max` too.
  if (is_used(ColumnUse::sum)) return {aggregate.field, ColumnUse::sum};
  return {aggregate.field, is_used(ColumnUse::order) ? ColumnUse::order : own};
}

void add_columns(std::vector<RowColumn>& columns, const FeaturePlan& feature) {
  for (const Aggregate& aggregate : feature.aggregates) {
    if (aggregate.field.empty()) continue;
    RowColumn column = column_of(feature, aggregate);
    if (std::ranges::find(columns, column) == columns.end()) columns.push_back(std::move(column));
  }
}

}  // namespace tidegate
