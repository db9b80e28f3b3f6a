#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "formats/flat/row_cursor.hpp"
#include "formats/parquet/column_encoder.hpp"
#include "plan/column_type.hpp"

namespace tidegate::pages {

/// Takes the flat rows of one row group apart into Parquet's columns, with the levels that say where a
/// nested value stood.
class RowShredder {
 public:
  /// `row` must outlive it. `decimal_bytes(precision)` gives the width of such a column.
  RowShredder(const ColumnType& row, std::size_t (*decimal_bytes)(int));

  // These two throw std::invalid_argument for a null in a required column, of this row or an earlier one.
  void add(std::string_view row) {
    starts_[waiting_++] = rows_.size();
    rows_.append(row);
    if (waiting_ == starts_.size()) shred();
  }
  /// In the order of the file's schema.
  std::span<ColumnEncoder> columns() {
    shred();
    return columns_;
  }

 private:
  /// A column of the row, or a part of one.
  struct Field {
    const ColumnType& type;
    std::uint16_t definition = 0;  ///< The level that says that it is not null.
    std::uint16_t repetition = 0;  ///< How many lists it lies in.
    std::size_t first_column = 0;
    std::size_t end_column = 0;
    std::vector<Field> children;
  };

  Field plan_field(const ColumnType& type, int outer_definition, int repetition,
                   std::size_t (*decimal_bytes)(int));
  /// Takes the waiting rows apart a column at a time, so that the processor can work on many at once.
  void shred();
  /// For a column that is not nested. `read(row)` gives its value as the column stores it.
  template <class Read>
  void add_numbers(const Field& field, std::span<RowCursor> rows, Read read);
  void add_value(const Field& field, std::uint16_t repetition, RowCursor& row);
  /// Returns the cursor after the value, so that the caller's can stay in a register.
  RowCursor add_nested(const Field& field, std::uint16_t repetition, RowCursor row);
  void add_null(const Field& field, std::uint16_t repetition);
  /// Gives each of the field's columns an entry without a value.
  void add_gap(const Field& field, int definition, std::uint16_t repetition);

  std::vector<Field> fields_;
  std::vector<ColumnEncoder> columns_;
  Bytes rows_;  ///< Those that wait. They are few enough to stay in the nearest cache.
  std::array<std::size_t, 64> starts_{};
  std::size_t waiting_ = 0;
  std::vector<RowCursor> cursors_;
};

}  // namespace tidegate::pages
