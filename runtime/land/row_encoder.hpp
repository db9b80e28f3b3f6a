#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/member_scanner.hpp"
#include "base/text_map.hpp"
#include "formats/flat/line_rows.hpp"
#include "formats/flat/row_writer.hpp"
#include "runtime/land/table_store.hpp"

namespace tidegate {

/// The columns that a landed row gets. In a record, a field with one of these names is rescued.
namespace landed_column {
enum : std::uint8_t { op, time, partition, position, rescued };
inline constexpr std::array<std::string_view, 5> names{"_op", "_time", "_partition", "_position", "_rescued"};
}  // namespace landed_column

/// Gives table rows the form of their files. In Parquet a field that is new becomes a column, and a value
/// that no column takes is kept as JSON in `_rescued`, so that nothing is lost. One thread uses it at a time.
class TableRowEncoder {
 public:
  /// The references must outlive it.
  TableRowEncoder(const Plan& plan, const FinalizePlan& table);

  struct Encoded {
    ColumnType columns;
    Bytes bytes;
    std::vector<FileRow> rows;
    std::uint64_t rescued_rows = 0;
    std::string first_rescued;
  };

  /// Extends the schema with what the rows need. `stated` has the types that their own schemas give.
  Encoded encode(std::span<const TableRow> rows, const ColumnType& stated, iceberg::Schema& schema);

  /// Dotted names of columns.
  const std::string& own_time_column() const { return own_time_column_; }
  const std::string& time_column() const { return time_column_; }

 private:
  void encode_all(std::span<const TableRow> rows, Encoded& out);
  void write_line(const TableRow& row, Encoded& out);
  void write_typed(const TableRow& row, Encoded& out);
  void use(const ColumnType& columns);
  /// Returns false unless the record has the layout of an earlier one, each of whose members had its column.
  bool pick_known_members(std::string_view record, const ColumnType& columns);
  void pick_members(std::string_view object, bool is_record, const ColumnType& columns);
  void rescue(std::string_view quoted_name, std::string_view json);
  ColumnType wanted(const ColumnType& stated, bool with_rescued) const;

  const FinalizePlan& table_;
  RowWriter writer_;
  std::optional<LineRows> lines_;  ///< For an output in Parquet.
  ColumnType known_ = ColumnType::of(ColumnType::Kind::record);
  std::string own_time_column_;
  std::string time_column_;

  // For the columns in use.
  struct Slot {
    std::string quoted_name;
    std::size_t role;  ///< A `landed_column`, or past them.
    std::string_view value;
  };
  std::vector<Slot> slots_;
  TextMap<std::size_t> slot_of_name_;
  ColumnType seen_;  ///< The members of records that have no column yet.
  MemberScanner members_;
  std::vector<std::size_t> slots_of_members_;  ///< Empty unless each member has a plain column.
  std::string rescued_;
};

}  // namespace tidegate
