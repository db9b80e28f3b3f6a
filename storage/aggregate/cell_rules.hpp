#pragma once

#include "base/number.hpp"
#include "base/time_text.hpp"
#include "base/value.hpp"
#include "plan/row_columns.hpp"

namespace tidegate {

/// Turns a field's values into the cells of a column that aggregates read.
class CellRules {
 public:
  CellRules(const RowColumn& column, const SourcePlan& source);

  /// The cell is bad if the column computes with its values and cannot use this one. Its text is a part of
  /// the value's, or of `spare`.
  Value cell_of(const Value& value, Bytes& spare) const;

  /// Whether the cell of a number is that number.
  bool takes_numbers() const { return use_ == ColumnUse::sum || use_ == ColumnUse::order; }

 private:
  Value computed_cell(std::string_view json, Bytes& spare) const;
  std::string sortable_of(std::string_view json, std::string_view digits) const;

  ColumnUse use_;
  TimeReader times_;
  bool is_event_time_;  ///< Text that fits the source's `time_format` is then a time, even if all digits.
  bool has_base64_decimals_;  ///< Debezium sends a decimal as base64, which must not pass for text.
};

/// An integer if it is a small one, and a sortable value if a double cannot hold it.
Value cell_of_number(Number number, Bytes& spare);

/// Whether a cell from the state is one that a column of this use can have.
bool is_cell_of(ColumnUse use, const Value& cell);

}  // namespace tidegate
