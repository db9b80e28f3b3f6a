#pragma once

#include <set>
#include <vector>

#include "plan/topology.hpp"
#include "runtime/finalize/notifications.hpp"
#include "runtime/finalize/rule.hpp"
#include "runtime/finalize/writer_file.hpp"

namespace tidegate {

class Feeder;
struct Environment;

/// What the tables are told at a checkpoint's cut.
struct CutContext {
  static CutContext of(const Environment& environment, std::uint64_t checkpoint);

  std::uint64_t checkpoint = 0;
  EventTime now;
  /// The watermark of a table that tidegate writes may pass this only by `max_ahead`.
  EventTime wall_clock = EventTime::max();
  bool is_isolated = false;  ///< A repair holds back changes of the first source.
};

/// Tells how far the sources behind a table let it come. Call it with the gate drained.
class TableSources {
 public:
  /// For each source and partition, the last record that earlier runs had read.
  using Settled = std::vector<std::vector<Position>>;

  /// The references must outlive it.
  TableSources(const Topology& topology, const FinalizePlan& plan, Settled settled);

  const std::vector<std::size_t>& all() const { return sources_; }
  const std::vector<Position>& settled(std::size_t source) const { return settled_[source]; }
  bool is_feature() const;

  /// In a cluster, what the task that writes a table knows from the others.
  struct Remote {
    EventTime newest_row;
    EventTime oldest_held = EventTime::max();
    std::optional<Watermarks> published;  ///< A feature's changes arrive later than its source's watermarks.
  };
  Remote remote;

  /// Call once at each cut. Returns whether the table is of a feature whose changes a repair holds back, so
  /// that its watermark must stay where it is.
  bool check_withheld(const CutContext& context);
  /// Passes the sources' watermarks to the rule. Returns whether every source has ended.
  bool declare_watermarks(FinalizationRule& rule, const Feeder& feeder, EventTime now,
                          const Notifications* notifications = nullptr);
  /// The slices that count for the rule.
  std::vector<SliceWatermark> slices(const FinalizationRule& rule) const;

  /// The watermark of a table that tidegate writes. It may pass `wall_clock` only by `max_ahead`.
  /// `end_of_rows` is minus infinity unless the input has ended.
  EventTime allowed(const FinalizationRule& rule, const Feeder& feeder, EventTime end_of_rows,
                    EventTime wall_clock) const;
  /// The end of the last of these partitions that shows those before it to be complete.
  EventTime end_of_rows(const Feeder& feeder, const std::set<EventTime>& with_data) const;
  /// How far an input that has ended reaches.
  EventTime end_of_input(const Feeder& feeder, const std::set<EventTime>& with_data) const;
  /// The least time of a trigger whose decision is still to come.
  EventTime oldest_held(const Feeder& feeder) const;
  /// The time before which the sources' logs have lost records that would have become rows.
  EventTime trimmed_before(const Feeder& feeder, bool has_watermark) const;
  /// How far the sources have been read, in this run or before.
  WrittenPositions written_positions(const Feeder& feeder) const;

 private:
  bool goes_by_least() const;
  bool is_rebuilding(const Feeder& feeder) const;
  EventTime newest_record(const Feeder& feeder) const;
  std::string name_of(std::size_t source, const std::string& slice) const;

  const Topology& topology_;
  const FinalizePlan& plan_;
  Settled settled_;
  std::vector<std::size_t> sources_;
  std::vector<SliceWatermark> slices_;  ///< Only if it goes by the least of the sources' watermarks.
  /// Whether a repair isolated the source at the last cut, or may have done so in an earlier run.
  bool was_isolated_;
};

/// The time from which an output's or a landed source's rows all go to their table, for a run that starts
/// anew.
EventTime first_row_time(const Topology& topology, const FinalizePlan& plan);

/// The end of the partitions that rows from before `time` may belong to.
EventTime reach_of_rows_before(const FinalizePlan& plan, EventTime time);

}  // namespace tidegate
