#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/struct_fields.hpp"
#include "runtime/repair/kept_export.hpp"
#include "storage/history/slice_view.hpp"

namespace tidegate {

/// What a repair applies to: one slice of a source, in every feature of that source. It is immutable, so
/// threads may share it.
struct RepairScope {
  /// `live` must outlive this object. `name` is the slice's key text, or empty for a source without slices.
  RepairScope(const Topology& live, std::size_t source_number, std::string name);

  const SourcePlan& plan() const { return topology.plan.sources[source]; }
  /// The feature at this index of `features`.
  const FeaturePlan& feature(std::size_t index) const { return topology.plan.features[features[index]]; }
  /// The row set at this index of `row_sets`.
  const RowSet& rows(std::size_t index) const { return topology.row_sets[row_sets[index]]; }
  /// The index in `row_sets` of the rows of the feature at this index of `features`.
  std::size_t rows_of(std::size_t index) const {
    return static_cast<std::size_t>(std::ranges::find(row_sets, topology.features[features[index]].row_set) -
                                    row_sets.begin());
  }
  bool sliced() const { return !plan().slice.empty(); }
  /// Whether the partition can hold records of the slice.
  bool reads(std::size_t partition) const;
  SliceView blank_view(std::size_t index) const { return {topology, *detached, row_sets[index]}; }
  /// Visits the rows that an export's records give the row sets.
  void for_each_row(const std::vector<ExportRecord>& records, const RowSetVisitor& visit) const;

  const Topology& topology;
  std::size_t source;
  std::string slice;
  std::vector<std::size_t> features;  ///< Indexes into the plan. Reports come in this order.
  std::vector<std::size_t> row_sets;  ///< Indexes into the topology. Views and rows come in this order.
  /// A copy of the topology without journals and without the source's `slices`, for work outside the gate.
  std::shared_ptr<const Topology> detached;
};

/// How far one partition had been read, with the slice's watermark at that point.
struct SliceLogPosition {
  std::string cursor;
  std::int64_t position = Position{}.value;
  EventTime watermark;
  ArrivalTime last_arrival;
  TIDEGATE_FIELDS(cursor, position, watermark, last_arrival)
};

}  // namespace tidegate
