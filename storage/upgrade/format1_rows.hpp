#pragma once

#include <string_view>
#include <vector>

#include "base/field_reader.hpp"
#include "base/pack.hpp"
#include "messages/rows.hpp"
#include "plan/row_columns.hpp"

namespace tidegate {

/// Reads the rows of one feature as format 1 stored them, and gives them as they are now. In format 1 a row
/// was a sequence of msgpack values, and its payload the answer's JSON, or one cell for each field of its
/// aggregates. Throws a Failure for bytes that are no such row.
class Format1Rows {
 public:
  /// Only the feature's aggregates, `values` and `store` count. It must outlive this.
  explicit Format1Rows(const FeaturePlan& feature);

  /// Those of a row set that has this feature alone.
  const std::vector<RowColumn>& columns() const { return columns_; }

  /// The row's texts last until the next call, and no longer than the input.
  RowView next(Unpacker& in);
  /// The same for a row of a table stage, whose payload starts with the key that owns it.
  RowView next_tracked(Unpacker& in);

 private:
  void append_values(std::string_view old, Stamp& stamp);
  void append_json_values(std::string_view json, Stamp& stamp);
  void append_aggregated(std::string_view old);
  void append_folded(std::string_view old);
  std::size_t field_of(const RowColumn& column) const;

  const FeaturePlan& feature_;
  std::vector<RowColumn> columns_;
  std::vector<std::string> fields_;  ///< Those of the old cells.
  FieldReader validator_;
  Bytes payload_, spare_;
};

}  // namespace tidegate
