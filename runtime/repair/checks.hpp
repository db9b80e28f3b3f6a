#pragma once

#include "runtime/repair/report.hpp"
#include "runtime/repair/request.hpp"

namespace tidegate {

/// Counts what a swap would get wrong in one feature's aggregates. Folded rows are a key's old rows, of which
/// the feature keeps only the totals.
struct AggregateHazards {
  /// Rows of the export that the log lacks but can still deliver on time, so that they could count twice.
  std::uint64_t rows_ahead_of_log = 0;
  std::uint64_t incomplete_keys = 0;  ///< Keys whose folded rows the export would replace with fewer rows.
  /// Keys that stay uncorrected, because the replay has only some of their folded rows.
  std::uint64_t unmergeable_keys = 0;
  /// Rows that a partial export would remove only because they share a key and a time with a corrected row.
  std::uint64_t collateral_rows = 0;
  TIDEGATE_FIELDS(rows_ahead_of_log, incomplete_keys, unmergeable_keys, collateral_rows)
  /// Keys that lose their only known rows to a replaced span, although they may have had earlier ones.
  std::uint64_t emptied_keys = 0;
  TIDEGATE_ADDED_FIELDS(emptied_keys)
};

/// Returns a message for each check that forbids the swap. `rejects` counts the rejected records of an
/// export, and `hazards` has one element for each feature of the report.
std::vector<std::string> failed_checks(const RepairReport& report, std::uint64_t rejects,
                                       const std::vector<AggregateHazards>& hazards,
                                       const RepairAllowance& allow);

std::string describe_refused_swap(const RepairReport& report);

/// Whether a swap would change a value, a store or the watermark.
bool swap_changes_anything(const RepairReport& report);

}  // namespace tidegate
