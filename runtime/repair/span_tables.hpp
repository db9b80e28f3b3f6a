#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/repair/kept_export.hpp"
#include "runtime/repair/repair_record.hpp"
#include "runtime/repair/scope.hpp"

namespace tidegate {

// What a replaced span means for the `[finalize]` tables.

/// An export's records as the rows of each table that lands their source.
struct LandedExport {
  LandedExport() = default;
  LandedExport(const RepairScope& scope, const std::vector<ExportRecord>& records);

  /// How many records are of this time or later. Zero without a table.
  std::uint64_t count_from(EventTime time) const;

  std::map<std::size_t, std::vector<Bytes>> blocks;  ///< Of table rows, by the table's index in the plan.
};

/// The partitions that get revised windows or the export's rows, or are of the span's time in a landed table.
/// They are named as in a report, and sorted.
std::vector<std::string> changed_partitions(const RepairScope& scope, TimeSpan span,
                                            const std::vector<RevisedWindow>& windows,
                                            const LandedExport& landed);

}  // namespace tidegate
