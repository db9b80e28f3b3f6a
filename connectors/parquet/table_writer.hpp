#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "plan/column_type.hpp"

namespace tidegate {

/// Writes flat rows as a Parquet file. One thread uses it at a time. Every fault is a Failure that names the
/// file, which cannot be read before `finish`.
class TableWriter {
 public:
  /// `row` must outlive the result. The path `-` gives Arrow's stream format on standard output instead.
  static std::unique_ptr<TableWriter> open(const ColumnType& row, const std::string& path);

  virtual ~TableWriter() = default;

  /// Takes a row that a RowWriter has written.
  virtual void add(std::string_view row) = 0;
  /// It does not sync the file. One whose path is empty is kept in memory, and returned here.
  virtual std::string finish() = 0;
};

/// The module's function for writing. Its result throws any std::exception.
using OpenTableWriter = TableWriter*(const ColumnType& row, const std::string& path);

}  // namespace tidegate
