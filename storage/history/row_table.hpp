#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/keys.hpp"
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
  /// The primary keys of the rows whose versions are not the same in the two.
  std::vector<std::string> differing_rows(const RowTable& other) const;
  // The next three look only at such `rows`.
  /// Takes the versions that `other` has instead of its own.
  void adopt(const RowTable& other, std::span<const std::string> rows);
  /// Visits the deletes that it has of rows that `other` knows only in older versions. A row that fails
  /// `where` counts as deleted.
  void for_each_later_delete(const RowTable& other, std::span<const std::string> rows,
                             const std::function<void(const RowView&)>& visit) const;

  /// In a cluster, the shards build a repair's other view from the rows that this table sends. So the keys
  /// that own a row in that view's table hear of its versions too, from the next `route` on. Null ends that.
  void also_serve(const RowTable* other, std::span<const std::string> rows);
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

  template <class Visit>
  void for_each_of(std::span<const std::string> rows, Visit visit) const {
    for (const std::string& identity : rows) {
      if (const TrackedRow* tracked = table_.find(hash_text(identity), identity)) visit(identity, *tracked);
    }
  }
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
