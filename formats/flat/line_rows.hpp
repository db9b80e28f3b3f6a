#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/field_reader.hpp"
#include "formats/flat/row_writer.hpp"
#include "plan/flat_plan.hpp"

namespace tidegate {

/// Makes flat rows of the lines that a finalized folder has kept. They may be of an earlier pipeline, so it
/// goes by the names of the columns alone. One thread uses it at a time.
class LineRows {
 public:
  /// The output must have a FlatTable. The plan must outlive this.
  LineRows(const Plan& plan, std::size_t output);

  /// The row lasts until the next call. It is empty if the line is not JSON. `Bytes::padding` bytes past the
  /// line must be readable.
  std::string_view row_of(std::string_view line);
  /// The same as a JSON object, whose values are as the line has them.
  std::string_view object_of(std::string_view line);
  /// The dotted name of the column that has this part of a line. Empty if none has.
  std::string column_at(std::string_view path) const;
  /// Says which value did not fit its column first, and is empty if all did.
  const std::string& first_misfit() const { return first_misfit_; }

 private:
  struct Column {
    const ColumnType& type;
    FlatOrigin::Kind kind;
    FieldId field;
    std::size_t source;  ///< Whose rules its times are read by.
    std::string path;
    std::string label;  ///< Its name as JSON, and a colon.
  };

  FieldReader fields_;
  std::vector<RowWriter> writers_;  ///< For each source.
  std::vector<Column> columns_;
  Bytes row_;
  std::string first_misfit_;
};

}  // namespace tidegate
