#pragma once

#include "runtime/repair/kept_export.hpp"
#include "runtime/repair/report.hpp"
#include "runtime/repair/request.hpp"
#include "runtime/repair/scope.hpp"

namespace tidegate {

/// A published window that a replaced span changes. Values are JSON, or empty if there are none.
struct RevisedWindow {
  std::uint64_t feature = 0;  ///< Its index in the repair's scope.
  std::string key;
  EventTime end;
  std::string before, after;
  TIDEGATE_FIELDS(feature, key, end, before, after)
};

/// What the swap of a replaced span does to the outputs, and what its rollback undoes.
struct SpanEffects {
  std::vector<RevisedWindow> windows;
  /// The end of the first window in the span that had not been published.
  EventTime open_window_end = EventTime::max();
  std::vector<std::int64_t> positions;  ///< Where the log stood at the start.
  std::int64_t swapped_at = 0;          ///< In microseconds. It identifies the replacement.
  std::int64_t revised_at = 0;          ///< When the last swap or rollback was, in microseconds.
  bool owes_windows = false;            ///< No checkpoint has seen the windows published since then.
  TIDEGATE_FIELDS(windows, open_window_end, positions, swapped_at, revised_at, owes_windows)
};

/// What a checkpoint keeps of a slice's repair, apart from its views and exports.
struct RepairRecord {
  RepairRequest request;  ///< The request that started the repair.
  RepairReport report;
  EventTime isolated_at;  ///< The slice's watermark when its publisher was isolated.
  /// Where each partition stood at the last swap. Empty unless there has been a swap that still stands.
  std::vector<SliceLogPosition> verified;
  TIDEGATE_FIELDS(request, report, isolated_at, verified)
  SpanEffects span;
  TIDEGATE_ADDED_FIELDS(span)
};

/// The records of all repaired slices of one source. They are saved together, in the source's repair stream
/// 0.
struct SourceRepairs {
  std::string definitions;
  std::vector<RepairRecord> slices;
  TIDEGATE_FIELDS(definitions, slices)

  /// Describes everything that a saved view's rows depend on, feature by feature. Saved views are usable only
  /// while the result equals the saved `definitions`.
  static std::string describe_features(const Plan& plan, std::size_t source);
  static SourceRepairs read(const SavedState& saved, const std::string& source);
  StreamWrite write(const std::string& source) const;
};

/// Reads a slice's exports without their records. `slice` is its index among the source's repairs.
SavedExports read_exports(const SavedState& saved, const std::string& source, std::size_t slice,
                          const RepairRecord& record);

}  // namespace tidegate
