#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "plan/plan.hpp"

namespace tidegate {

/// What aggregates need of a field, which decides the type of its column. The numbers are part of the state
/// format.
enum class ColumnUse : std::uint8_t {
  count = 0,     ///< Only whether there is a value.
  sum = 1,       ///< A number.
  order = 2,     ///< A number, a time or a text.
  distinct = 3,  ///< Its key text.
  value = 4,     ///< The value as it was written.
  doubt = 5,     ///< Whether there is reason to doubt the row.
};

/// One cell of each row that is aggregated.
struct RowColumn {
  std::string field;
  ColumnUse use = ColumnUse::count;

  friend bool operator==(const RowColumn&, const RowColumn&) = default;
};

/// The column that one of a feature's aggregates reads. The aggregate must have a field.
RowColumn column_of(const FeaturePlan& feature, const Aggregate& aggregate);
/// Appends the columns of a feature's aggregates that `columns` lacks.
void add_columns(std::vector<RowColumn>& columns, const FeaturePlan& feature);

/// Where a state holds a feature's rows.
struct SavedRowSet {
  std::string name;
  std::vector<RowColumn> columns;
};

/// By the name of the feature.
using SavedRowSets = std::map<std::string, SavedRowSet>;

}  // namespace tidegate
