#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/field_reader.hpp"
#include "plan/plan.hpp"

namespace tidegate::debezium {

/// Compares the primary keys of an update's two rows. Rows are JSON objects followed by `Bytes::padding`.
class KeyChange {
 public:
  explicit KeyChange(const SourcePlan& source);

  bool has_key(std::string_view row);

  /// The record that deletes the old key; empty if the key is the same, or either row lacks it. It has the
  /// time and revision of `after`, so that the row is never under both keys or under none.
  std::string old_row(std::string_view before, std::string_view after);

 private:
  struct Field {
    FieldId id;
    std::string label;  ///< What goes before its value at the end of an object.
  };
  Field want(const std::string& path);
  bool read_key(FieldReader& fields, std::string_view row) const;

  FieldReader before_, after_;
  std::vector<FieldId> key_;
  Field slice_;
  std::vector<Field> stamps_;
};

}  // namespace tidegate::debezium
