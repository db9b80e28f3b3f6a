#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "messages/rows.hpp"
#include "storage/history/erased_values.hpp"

namespace tidegate {

/// Takes erased values out of the rows of one row set.
class RowEraser {
 public:
  enum class Outcome : std::uint8_t { kept, changed, dropped };

  /// Both must outlive it.
  RowEraser(const Topology& topology, const RowSet& rows);

  /// Whether these rows can hold an erased value at all.
  bool applies() const { return applies_; }
  const ErasedValues& values() const { return values_; }

  bool is_erased_key(std::string_view key, EventTime time) const {
    return values_.is_in_key(key, key_, time);
  }
  /// For the name of a notification: a key, and perhaps the suffix of a `match`.
  bool is_erased_notification(std::string_view name, EventTime time) const;

  /// For a table stage. A version whose key is erased stays without one, so that it still replaces the
  /// versions that the row had under other keys.
  Outcome apply_to_tracked(RowView& row);
  /// A row that is changed points into this object, until the next call.
  Outcome apply(RowView& row);

 private:
  bool clear_cells(RowView& row);
  bool clear_folded(RowView& row);

  const Topology& topology_;
  const RowSet& rows_;
  ErasedValues values_;
  std::vector<std::string> key_;
  std::vector<std::string> primary_key_;
  std::vector<std::string> cells_;  ///< The field of each.
  bool applies_;
  Bytes payload_;
};

/// The batch without what has been erased. Nothing if it is to be taken as it is.
std::optional<RowBatch> without_erased(const Topology& topology, const RowBatch& batch,
                                       RowEraser::Outcome (RowEraser::*apply)(RowView&) = &RowEraser::apply);

}  // namespace tidegate
