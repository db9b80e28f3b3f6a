#pragma once

#include "runtime/repair/report.hpp"
#include "runtime/repair/request.hpp"

namespace tidegate {

/// What would leave one feature's aggregates wrong after a swap.
struct AggregateHazards {
  std::uint64_t rows_ahead_of_log =
      0;                              ///< An export's rows that the log lacks, and can still deliver on time.
  std::uint64_t incomplete_keys = 0;  ///< Keys whose folded rows an export would replace with fewer.
  std::uint64_t unmergeable_keys =
      0;  ///< Keys that stay as they are, since the replay has a part of those rows.
  std::uint64_t collateral_rows = 0;  ///< Rows that a partial export would take out, and may not be about.
};

/// What stands against a swap; empty if nothing does. `rejects` counts those of an export, and
/// `miscounts` is for each feature.
std::vector<std::string> failed_checks(const RepairReport& report, std::uint64_t rejects,
                                       const std::vector<AggregateHazards>& hazards,
                                       const RepairAllowance& allow);

/// Whether a swap would change anything.
bool swap_changes_anything(const RepairReport& report);

}  // namespace tidegate
