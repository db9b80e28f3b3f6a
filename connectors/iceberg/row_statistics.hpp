#pragma once

#include <string_view>
#include <vector>

#include "base/number.hpp"
#include "connectors/iceberg/manifest_files.hpp"
#include "formats/flat/row_cursor.hpp"

namespace tidegate::iceberg {

/// Reads the rows that a RowWriter has written for a table's columns, for what a manifest says of them.
class RowStatistics {
 public:
  /// `columns` must outlive it. Throws a ConfigError for a spec that tidegate cannot write.
  RowStatistics(const ColumnType& columns, const std::vector<PartitionField>& spec);

  /// These two throw a ConfigError for a null in a required column.
  const Partition& partition_of(std::string_view row);
  /// The row must last until `describe`.
  void add(std::string_view row);
  /// Gives the entry the counts and the bounds of the rows since the last call.
  void describe(ManifestEntry& file);

 private:
  /// One value of a field that is not in a list. Only the member for the field's type is used.
  struct Cell {
    bool is_null = true;
    WideInteger integer = 0;
    double real = 0;
    std::string_view text;
  };
  struct Leaf {
    const ColumnType* type;
    Cell value, least, greatest;
    std::int64_t nulls = 0;
  };

  void add_leaves(const ColumnType& record);
  void read(std::string_view row);
  /// `leaf` is null within a list.
  void read_value(const ColumnType& type, RowCursor& row, bool is_absent, Leaf*& leaf);
  static std::string bound_of(const ColumnType& type, const Cell& cell, bool is_lower);

  const ColumnType& columns_;
  std::vector<Leaf> leaves_;
  std::vector<std::pair<Transform, std::size_t>> spec_;  ///< With the leaf of each field's column.
  Partition partition_;
  std::int64_t rows_ = 0;
};

}  // namespace tidegate::iceberg
