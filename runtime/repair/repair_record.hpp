#pragma once

#include "runtime/repair/kept_export.hpp"
#include "runtime/repair/report.hpp"
#include "runtime/repair/request.hpp"
#include "runtime/repair/scope.hpp"

namespace tidegate {

/// What a checkpoint keeps of a slice's repair, beside its views and exports.
struct RepairRecord {
  RepairRequest request;  ///< The one that started it.
  RepairReport report;
  EventTime isolated_at;  ///< The slice's watermark then.
  std::vector<SliceLogPosition> verified;
  TIDEGATE_FIELDS(request, report, isolated_at, verified)
};

/// The first of a source's repair streams.
struct SourceRepairs {
  std::string definitions;
  std::vector<RepairRecord> slices;
  TIDEGATE_FIELDS(definitions, slices)

  /// All that a kept view's rows depend on, in the order in which views are kept.
  static std::string describe_features(const Plan& plan, std::size_t source);
  static SourceRepairs read(const SavedState& saved, const std::string& source);
  StreamWrite write(const std::string& source) const;
};

/// The exports of the source's slice at this place, without their records.
SavedExports read_exports(const SavedState& saved, const std::string& source, std::size_t slice,
                          const RepairRecord& record);

}  // namespace tidegate
