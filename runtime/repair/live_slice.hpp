#pragma once

#include <functional>
#include <optional>

#include "actors/feature/feature_shard.hpp"
#include "actors/gate_parts.hpp"
#include "runtime/feed/environment.hpp"
#include "runtime/feed/feeder.hpp"
#include "runtime/repair/host.hpp"
#include "runtime/repair/repair_record.hpp"
#include "runtime/repair/scope.hpp"
#include "storage/history/slice_replacement.hpp"

namespace tidegate {

/// What has been prepared for replacing one row set's view of the slice.
struct RowSetExchange {
  /// Any thread may make it. `outgoing` is a copy of the live view.
  RowSetExchange(const RepairScope& scope, std::size_t index, const SliceView& outgoing,
                 const SliceView& incoming, EventTime horizon, EventTime published);
  /// Takes the rows that the histories of the two views have been given since.
  void add_later(const RepairScope& scope, std::size_t index, const PackedRows& outgoing,
                 const PackedRows& incoming);

  std::vector<SliceReplacement> shards;
  std::vector<std::string> table_rows;  ///< The rows in which the two views' table stages differ.
};

/// Reads and changes one slice directly in the running gate's actors. Call `RepairHost::drain` first, and
/// send the actors nothing meanwhile. An `index` is a row set's index in the scope.
class LiveSlice {
 public:
  /// The references must outlive this object.
  LiveSlice(const RepairHost& host, const RepairScope& scope)
      : host_(host), scope_(scope), parts_(host.gate.parts()) {}

  const RepairScope& scope() const { return scope_; }
  const GateParts::Rows& parts(std::size_t index) const { return parts_.row_sets[scope_.row_sets[index]]; }
  History& history_of(std::size_t index, std::string_view key) const;
  /// The slice's rows at this instant, by row set. The node goes on while they are copied and `work` is done
  /// with them. Returns the rows that each row set has been given meanwhile.
  std::vector<PackedRows> with_copy(const std::function<void(std::vector<PackedRows> rows)>& work) const;
  EventTime dropped_before(std::size_t index) const;

  /// The slice's watermark. It needs no `drain`, and neither do `is_isolated` and `published_until`.
  EventTime watermark() const;
  /// The oldest time at which the rows can still be read, if their changes are published up to `published`.
  EventTime horizon(std::size_t index, EventTime published) const;
  /// The oldest time that their history must keep. It is before `horizon` if released answers may be
  /// read again for `corrections`.
  EventTime kept_from(std::size_t index, EventTime published) const;
  /// Where the reading of each partition stands or, in a cluster, how far its rows have reached this task.
  std::vector<SliceLogPosition> log_positions() const;
  /// The same for one row set of a cluster's task.
  std::vector<Position> arrived_positions(std::size_t index) const;
  /// Null for a partition that another task reads.
  SourcePartition* partition(std::size_t number) const;

  /// Holds the slice's changes and its watermark records back from the publishers, which have come up to
  /// `at`.
  void isolate(EventTime at);
  /// Lets the changes through again. The watermark records stay held.
  void end_isolation();
  bool is_isolated() const { return isolated_at_.has_value(); }
  /// How far the slice's changes are published.
  EventTime published_until() const { return isolated_at_.value_or(watermark()); }
  /// Call before the views are exchanged or the slice is isolated, unless it already is.
  void note_published() const;
  /// While they are held, no published watermark record speaks for the slice.
  void hold_watermark_records(bool held) const;
  /// While the tap is on, the slice's new rows are copied for `take_tapped_rows`.
  void set_tap(bool on) const;
  PackedRows take_tapped_rows(std::size_t index) const {
    return parts_.tap.take(scope_.row_sets[index], scope_.slice);
  }
  /// In a cluster: has the table stages serve this view too. It may be empty.
  /// `differing` is by row set, as `RowTable::differing_rows` gives it.
  void serve_standby(const std::vector<SliceView>& standby,
                     const std::vector<std::vector<std::string>>& differing) const;
  bool has_untold_versions() const;
  /// Passes the source's rows through the filter, after the tap has copied them. Null removes the filter.
  void set_filter(std::shared_ptr<RowFilter> filter) const {
    parts_.tap.set_filter(scope_.source, scope_.slice, std::move(filter));
  }

  /// Makes `with` the row set's live view of the slice. `exchange` is left with the histories that were live.
  void replace(std::size_t index, SliceView& with, RowSetExchange& exchange, EventTime published) const;
  /// Has a window published again. `undoes` takes its old value.
  void revise(const RevisedWindow& window, bool undoes, std::int64_t revision) const;
  bool has_revisions() const;
  void raise_watermark(std::size_t partition, EventTime to) const;

 private:
  void isolate_shards(bool isolated) const;

  const RepairHost& host_;
  const RepairScope& scope_;
  GateParts& parts_;
  std::optional<EventTime> isolated_at_;
};

}  // namespace tidegate
