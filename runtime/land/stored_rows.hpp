#pragma once

#include <string>
#include <vector>

#include "base/field_reader.hpp"
#include "base/time_text.hpp"
#include "runtime/land/row_encoder.hpp"

namespace tidegate {

/// Reads a table's files back as table rows. One thread uses it at a time.
class StoredRows {
 public:
  /// `table` must outlive it.
  StoredRows(const Plan& plan, const FinalizePlan& table, const TableRowEncoder& encoder);

  /// Returns a block of table rows. One that came from the log has an origin. Throws a Failure if the file
  /// cannot be read whole.
  Bytes read(const StoredFileName& file, const std::string& content);

 private:
  void add(std::string_view object, const StoredFileName& file, Bytes& block);

  const FinalizePlan& table_;
  TimeReader times_{{}};
  FieldReader fields_;
  FieldId own_time_, time_, slice_, partition_, position_;
};

}  // namespace tidegate
