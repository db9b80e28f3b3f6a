#pragma once

#include <set>
#include <string>

#include "plan/row_columns.hpp"

namespace tidegate {

/// The column in which a feature's rows are doubted, if they can be. Its cell is null for a sound row, 0 for
/// a doubted one that counts, and 1 for one that a flaw has kept from passing `where`. Features share it only
/// if they aggregate the same fields, so that none is `partial` for a flaw in what another reads.
inline RowColumn doubt_column_of(const FeaturePlan& feature) {
  std::set<std::string> fields;
  for (const Aggregate& aggregate : feature.aggregates) fields.insert(aggregate.field);
  RowColumn column{"$doubt", ColumnUse::doubt};
  for (const std::string& field : fields) column.field.append(field.empty() ? "" : "\n").append(field);
  return column;
}

}  // namespace tidegate
