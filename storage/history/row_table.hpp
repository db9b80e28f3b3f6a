#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "plan/topology.hpp"
#include "storage/history/key_table.hpp"
#include "storage/history/packed_rows.hpp"
#include "storage/history/row_journal.hpp"
#include "storage/history/sweep_schedule.hpp"
#include "storage/history/versions.hpp"

namespace tidegate {

/// The table stage: for a changelog whose rows can move between a feature's keys, it tracks each row by
/// its primary key and tells every key that the row has belonged to of each version that may replace it.
class RowTable {
 public:
  RowTable(const Topology& topology, std::size_t row_set);

  /// Returns a batch for each shard of the row set.
  std::vector<RowBatch> route(const RowBatch& batch);

  void start_partition(const Progress& start) { progress_.advance(start); }
  /// Prunes now, and makes the next `save` write only what is left.
  void compact(EventTime horizon) {
    prune(horizon);
    journal_.invalidate();
  }
  /// For each row that `other` knows, takes its versions instead of its own.
  void adopt(const RowTable& other);
  /// Visits the deletes that it has of rows that `other` knows only in older versions. A row that fails
  /// `where` counts as deleted.
  void for_each_later_delete(const RowTable& other, const std::function<void(const RowView&)>& visit) const;

  /// In a cluster, the shards build a repair's other view from the rows that this table sends. So the keys
  /// that own a row in that view's table hear of its versions too, from the next `route` on. Null ends that.
  void also_serve(const RowTable* other);
  bool has_untold_versions() const { return !untold_.empty(); }
  /// What a task's own shard lacks to make this table again. The rows have no values, unless those fill
  /// others.
  void add_versions_of_other_tasks(const Topology& live, std::optional<std::string_view> slice,
                                   PackedRows& rows) const;

  /// Takes out what the topology's erasures cover. The next `save` writes the rest anew.
  void erase();

  void save(Snapshot& snapshot);
  void restore(const SavedState& saved);

 private:
  struct TrackedRow {
    Versions versions;  ///< A payload is the owning key, a separator, and the values if they may be needed.
    absl::InlinedVector<SmallBytes<24>, 1> owners;
  };

  const Version* remember(const RowView& row, TrackedRow& tracked);
  void forget(TrackedRow& tracked);
  void route_row(RowView row, std::vector<RowBatch>& shards);
  void prune(EventTime horizon);

  const Topology& topology_;
  const RowSet& row_set_;
  bool keeps_values_;
  SourceProgress progress_;
  KeyTable<TrackedRow> table_;
  std::size_t versions_ = 0;
  SweepSchedule sweeps_;
  RowJournal journal_;
  std::string stored_;
  const RowTable* other_ = nullptr;
  PackedRows untold_;
};

}  // namespace tidegate
