#pragma once

#include <optional>
#include <vector>

#include "actors/source/recent_changes.hpp"
#include "actors/source/source_schema.hpp"
#include "messages/output_batch.hpp"

namespace tidegate {

/// Chooses the records of one partition that go to the tables which land its source, and has their rows made.
/// One thread uses it.
class PartitionLanding {
 public:
  /// The topology and the schema must outlive it.
  PartitionLanding(const Topology& topology, const SourceSchema& schema, std::size_t partition);

  /// Whether this is a Debezium delete whose slice may be only a filler in its `before`. A source that is
  /// only landed knows no row that could tell, and a slice that does not exist would hold its tables back.
  bool doubts_slice(const SourceBatch& batch, std::size_t row, const Watermarks& known) const {
    return schema_.is_only_landed() && recent_ && batch.flags[row].op == Op::erase &&
           !known.slices().contains(batch.slice(row));
  }
  /// Returns a block of table rows for each table, or none if no record is to be landed. Of the `used`
  /// records, it leaves out those up to `settled`, those outside `--from` and `--to`, and changes that were
  /// sent again.
  std::vector<OutputBatch> land(const SourceBatch& batch, SelectionView used, Position settled);

  void save(Snapshot& snapshot);
  void restore(const SavedState& saved);

 private:
  const Topology& topology_;
  const SourceSchema& schema_;
  std::optional<RecentChanges> recent_;  ///< Only a Debezium source that is landed has it.
};

}  // namespace tidegate
