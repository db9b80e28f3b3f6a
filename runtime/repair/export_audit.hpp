#pragma once

#include "runtime/repair/checks.hpp"
#include "runtime/repair/kept_export.hpp"
#include "runtime/repair/scope.hpp"
#include "storage/history/coverage.hpp"

namespace tidegate {

/// Holds an export's records against the live rows of each feature, to find those that the log has not
/// delivered. One thread uses it.
class ExportAudit {
 public:
  /// The references must outlive it.
  ExportAudit(const RepairScope& scope, std::vector<ExportRecord>& records, bool is_partial)
      : scope_(scope), records_(records), is_partial_(is_partial), evidence_(records.size()) {}

  /// `coverage` has noted the export. `live` is whole from `horizon` on.
  AggregateHazards check(std::size_t index, const PackedRows& live, const Coverage& coverage,
                         EventTime horizon, EventTime watermark);
  /// After every feature's `check`.
  void mark_undelivered();

 private:
  /// The greatest counts. Only aggregates keep every row, so what other features lack says nothing.
  enum class Evidence : std::uint8_t { none, delivered, lacking };

  const RepairScope& scope_;
  std::vector<ExportRecord>& records_;
  bool is_partial_;
  std::vector<Evidence> evidence_;  ///< For each record.
};

}  // namespace tidegate
