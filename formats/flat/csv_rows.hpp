#pragma once

#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "plan/column_type.hpp"

// Flat rows as CSV. A null is an empty cell, and a list or a struct is its JSON. A text that a spreadsheet
// would take for a formula gets an apostrophe before it.
namespace tidegate {

/// With its line end.
std::string csv_header_of(const ColumnType& row);

/// Appends a row that a RowWriter has written, without a line end.
void append_csv_row(const ColumnType& type, std::string_view row, Bytes& out);

}  // namespace tidegate
