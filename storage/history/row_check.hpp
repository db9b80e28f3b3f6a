#pragma once

#include "base/field_reader.hpp"
#include "base/value.hpp"
#include "messages/rows.hpp"
#include "plan/topology.hpp"

namespace tidegate {

/// Whether its payload is a cell for each of the row set's columns, of which there may be none.
bool has_cells(const RowSet& row_set, const RowView& row);

/// Throws a Failure for a saved row that its row set cannot have made. Histories trust what they are given,
/// so that reads need no checks.
class RowCheck {
 public:
  /// Both must outlive it.
  RowCheck(const Topology& topology, const RowSet& row_set);

  /// For a row as a source makes it, or as a history saves it. Folded rows check their own payload.
  void check_row(const RowView& row);
  /// For a version that the table stage has saved.
  void check_tracked(const RowView& row);

 private:
  void check_cells(const Stamp& stamp, std::string_view cells, bool are_read);
  bool is_passed_on(const Value& cell);
  [[noreturn]] void refuse(std::string_view fault) const;

  const RowSet& row_set_;
  const FeaturePlan& feature_;
  bool is_debezium_;
  FieldReader reader_;
  Bytes padded_;
};

}  // namespace tidegate
