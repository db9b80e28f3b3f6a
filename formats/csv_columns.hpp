#pragma once

#include <string>
#include <vector>

#include "formats/csv_row.hpp"
#include "formats/framer.hpp"

namespace tidegate {

/// What a CSV header's columns are called in the pipeline, and how their cells become JSON.
class CsvColumns {
 public:
  /// `framing` must outlive it. Throws a Failure if two columns have one name.
  CsvColumns(const Framing& framing, const CsvRow& header, char delimiter);

  std::size_t size() const { return columns_.size(); }

  /// Appends the row's object. If a number in it can be read in two ways, it returns why, and appends
  /// nothing.
  std::string append(const CsvRow& row, Bytes& out);

 private:
  struct Column {
    std::string name;
    std::string label;  ///< The JSON that goes before its cell.
    NamedField::Use use = NamedField::Use::value;
    bool is_named = false;   ///< By the pipeline.
    bool is_filler = false;  ///< The header has no name for it.
    std::string doubtful;    ///< The first cell like `1.234`.
    bool warned = false;
  };

  bool append_cell(Column& column, const CsvRow::Cell& cell, Bytes& out);
  void doubt_point(Column& column, std::string_view cell);
  void warn_if_doubtful(Column& column);
  void warn_once(Column& column, std::string_view cell, std::string_view what);

  const Framing& framing_;
  char delimiter_;
  std::vector<Column> columns_;
  bool marks_decimals_by_comma_ = false;  ///< A cell of some column could be read in no other way.
};

/// A column's name without the spaces around it.
std::string column_name(const CsvRow::Cell& cell);

}  // namespace tidegate
