#pragma once

#include <optional>
#include <vector>

#include "base/text_map.hpp"
#include "runtime/repair/checks.hpp"
#include "runtime/repair/repair_record.hpp"
#include "runtime/repair/scope.hpp"

namespace tidegate {

/// Builds one row set's staging view for `--replace`: the export within a span, and the slice's own rows
/// around it. Those are the live ones, unless history has dropped what the span's rows had superseded or were
/// folded with. The log has to give them then. It also finds the published windows that change. One thread
/// uses it.
class SpanMerge {
 public:
  /// `live` holds all that a read from `dropped_before` on needs. Windows up to `published` are out. The
  /// scope and `live` must outlive it.
  SpanMerge(const RepairScope& scope, std::size_t index, TimeSpan span, const PackedRows& live,
            EventTime dropped_before, EventTime published);

  /// The log is needed until its watermark has come this far. Minus infinity if it is not needed.
  EventTime needs_log_until() const;
  /// The earliest time of which the log must have every row; infinite if it may lack any.
  EventTime needs_log_from() const { return has_pruned_windows_ ? windows_.from : EventTime::max(); }
  /// Call before any row, if the log has all that the slice has ever had.
  void use_whole_log(SliceView& staged, EventTime horizon);

  void add_exported(const RowView& row, SliceView& staged);
  void add_logged(const RowView& row, SliceView& staged);
  /// Returns what a swap would get wrong.
  AggregateHazards finish(SliceView& staged, SpanEffects& effects);

 private:
  bool has_versions() const;
  std::string_view entity_of(const RowView& row) const;
  TextSet find_unmergeable() const;
  void find_revisions(std::size_t feature, SpanEffects& effects) const;

  const RepairScope& scope_;
  const RowSet& rows_;
  TimeSpan span_;
  const PackedRows& live_;
  EventTime published_;
  bool is_pruned_;
  bool is_from_log_ = false;
  PackedRows exported_;
  TextSet emptied_;  ///< The entities whose only known rows are in the span.

  std::vector<std::size_t> tumbles_;  ///< The features with published windows, by their index in the scope.
  TimeSpan windows_{EventTime::max(), EventTime::min()};  ///< Those windows that touch the span.
  bool has_pruned_windows_ = false;
  SliceView before_, after_;  ///< Only the rows of those windows.
};

}  // namespace tidegate
