#pragma once

#include <memory>

#include "base/text_map.hpp"
#include "storage/history/history.hpp"
#include "storage/history/packed_rows.hpp"

namespace tidegate {

/// What it takes to put another history in the place of one slice of a shard. All the work that grows with
/// the slice is done in making it, which needs nothing of the running shard.
struct SliceReplacement {
  /// `outgoing` is a copy of the slice as it is. Its changes are published up to `published`, and no trigger
  /// will read it before `horizon`.
  SliceReplacement(const Topology& topology, const RowSet& row_set, History& outgoing, History& incoming,
                   EventTime horizon, EventTime published);

  /// Set here only if `incoming` has erased values, and then to a copy without them. It must hold the
  /// truncations.
  std::unique_ptr<History> history;
  PackedRows rows;  ///< The new history's rows but for its truncations, for the journal.
  /// The keys of which publishing and notifications have to hear. Empty if the rows have neither.
  TextSet changed;
};

}  // namespace tidegate
