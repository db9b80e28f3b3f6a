#pragma once

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/pack_fields.hpp"
#include "base/time.hpp"
#include "plan/topology.hpp"

namespace tidegate {

/// An edit has asked more of a row set than it has kept, and the log could not give the rest. Only the start
/// that makes the edit can read this stream.
struct RowGrowth {
  static constexpr std::string_view stream = "growth";

  Duration kept{0};  ///< How far back from a read its rows were kept.
  TIDEGATE_FIELDS(kept)
};

/// What one shard's rows lack after such edits. The answers that reach into it are `partial`.
struct RowGaps {
  static constexpr std::string_view stream = "gaps";

  EventTime rows_from;                ///< Earlier rows may have been dropped.
  std::vector<EventTime> cells_from;  ///< For each column: earlier rows may lack its value.
  TIDEGATE_FIELDS(rows_from, cells_from)

  /// The time from which the rows are whole in these columns.
  EventTime whole_from(std::span<const std::size_t> columns) const {
    EventTime from = rows_from;
    for (const std::size_t column : columns) {
      if (column < cells_from.size()) from = std::max(from, cells_from[column]);
    }
    return from;
  }

  /// Gives a row of an earlier version of the pipeline a cell for each new column: the number that another
  /// column has of that field, or else a null. The result is `spare`, unless it had them all.
  std::string_view fill(std::string_view cells, EventTime time, const std::vector<RowColumn>& columns,
                        Bytes& spare);

  void add(const RowGaps& more) {
    rows_from = std::max(rows_from, more.rows_from);
    cells_from.resize(std::max(cells_from.size(), more.cells_from.size()));
    for (std::size_t column = 0; column < more.cells_from.size(); ++column)
      cells_from[column] = std::max(cells_from[column], more.cells_from[column]);
  }
};

}  // namespace tidegate
