#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/value.hpp"
#include "formats/csv_row.hpp"
#include "formats/framer.hpp"

namespace tidegate {

/// A CSV file's dialect, what its columns are called in the pipeline, and how their cells are read. The
/// values do not depend on the order in which cells are read; only the warnings do.
class CsvColumns final : public ChunkFormat {
 public:
  struct Column {
    std::string name;
    NamedField::Use use = NamedField::Use::value;
    bool is_named = false;   ///< By the pipeline.
    bool is_filler = false;  ///< The header has no name for it.
    bool is_boolean = false;
    bool needs_number = false;  ///< The pipeline computes with it, or orders by it.
    bool doubts_texts = false;  ///< `read` may make a number or a boolean of a cell that is no JSON number.
  };

  /// Throws a Failure if two columns have one name.
  CsvColumns(const Framing& framing, const CsvRow& header, char delimiter);

  const std::vector<Column>& columns() const { return columns_; }
  char delimiter() const { return delimiter_; }
  bool skips_spaces() const { return skips_spaces_; }
  const TextRules& rules() const { return rules_; }

  /// The value's text is a part of the cell, or of `spare`. Nothing if it is a number that can be read in two
  /// ways.
  std::optional<Value> read(std::size_t column, const CsvRow::Cell& cell, std::string& spare) const;
  std::string describe_ambiguous(std::size_t column, const CsvRow::Cell& cell) const;

  /// Whether an unquoted cell that is not empty stands for null.
  bool is_null_mark(std::string_view text) const {
    return starts_null_mark_[static_cast<unsigned char>(text.front())] &&
           std::ranges::find(nulls_, text) != nulls_.end();
  }
  bool has_number_marks() const { return has_number_marks_; }
  /// Whether `read` would make anything of a valid JSON number but that number.
  bool looks_at_number(std::size_t column, std::string_view number) const {
    if (rules_.decimal != 0) return rules_.decimal == ',' && columns_[column].use != NamedField::Use::key;
    return number.size() > 4 && number[number.size() - 4] == '.' && !doubts_[column].is_found;
  }

 private:
  struct Doubt {
    std::atomic<bool> is_found = false;
    std::string cell;  ///< The first like `1.234`.
    std::atomic<bool> has_warned = false;
  };

  std::optional<Value> read_spelled(std::size_t column, std::string_view text, std::string& spare) const;
  void doubt_point(std::size_t column, std::string_view cell) const;
  void note_decimal_comma() const;
  void warn_if_doubtful(std::size_t column) const;
  void warn_once(std::size_t column, std::string_view cell, std::string_view what) const;

  std::string input_name_;
  TextRules rules_;
  std::function<void(const std::string&)> warn_;
  char delimiter_;
  bool skips_spaces_;
  std::vector<Column> columns_;
  std::vector<std::string> nulls_;
  bool has_number_marks_ = false;             ///< One of them is a number, such as -999.
  std::array<bool, 256> starts_null_mark_{};  ///< By a cell's first byte.

  mutable std::mutex mutex_;          ///< For the cells of `doubts_`.
  mutable std::deque<Doubt> doubts_;  ///< For each column.
  mutable std::atomic<bool> marks_decimals_by_comma_ =
      false;  ///< A cell of some column could be read in no other way.
};

/// A column's name without the spaces around it.
std::string column_name(const CsvRow::Cell& cell);

}  // namespace tidegate
