#pragma once

#include "runtime/repair/checks.hpp"
#include "runtime/repair/kept_export.hpp"
#include "runtime/repair/scope.hpp"
#include "storage/history/coverage.hpp"

namespace tidegate {

/// Matches an export's records with the live rows of each feature. That shows which records the log has not
/// delivered, and what a swap would get wrong in the aggregates. Only one thread may use it.
class ExportAudit {
 public:
  /// The references must outlive this object.
  ExportAudit(const RepairScope& scope, std::vector<ExportRecord>& records, bool is_partial)
      : scope_(scope), records_(records), is_partial_(is_partial), evidence_(records.size()) {}

  /// Audits the feature at `index` in the scope. `coverage` and `live` are of its row set. The first must
  /// already have the export's rows, and the second every row from `horizon` on.
  AggregateHazards check(std::size_t index, const PackedRows& live, const Coverage& coverage,
                         EventTime horizon, EventTime watermark);
  /// Sets `undelivered` in each record. Call it after every feature's `check`.
  void mark_undelivered();

 private:
  /// Whether the log has delivered a record. Where features disagree, the greatest value wins. Only
  /// aggregates keep every row, so a row that another kind of feature lacks proves nothing.
  enum class Evidence : std::uint8_t { none, delivered, lacking };

  const RepairScope& scope_;
  std::vector<ExportRecord>& records_;
  bool is_partial_;
  std::vector<Evidence> evidence_;  ///< For each record.
};

}  // namespace tidegate
