#pragma once

#include <cstddef>
#include <string_view>

#include "base/field_reader.hpp"
#include "messages/rows.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// Throws a Failure for a saved row that its feature cannot have made. Histories trust what they are given,
/// so that reads need no checks.
class RowCheck {
 public:
  /// `feature` must outlive it.
  RowCheck(const SourcePlan& source, const FeaturePlan& feature);

  /// For a row as a source makes it, or as a history saves it. Folded rows check their own payload.
  void check_row(const RowView& row);
  /// For a version that the table stage has saved.
  void check_tracked(const RowView& row);

 private:
  void check_values(const Stamp& stamp, std::string_view values, bool are_read);
  bool is_json(std::string_view values);
  [[noreturn]] void refuse(std::string_view fault) const;

  const FeaturePlan& feature_;
  std::size_t columns_;
  bool is_window_;
  bool is_debezium_;
  FieldReader reader_;
  Bytes padded_;
};

}  // namespace tidegate
