#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "storage/history/history.hpp"
#include "storage/history/packed_rows.hpp"
#include "storage/history/row_table.hpp"

namespace tidegate {

/// One slice of one row set, held apart from the actors that serve it. In a cluster, only the task's own
/// shard has rows. One thread uses it at a time.
class SliceView {
 public:
  /// `detached` is `live` without journals and without `slices`. Its histories refer to `live` alone, so
  /// that they can take the place of live ones.
  SliceView(const Topology& live, const Topology& detached, std::size_t row_set);

  /// Promises that it will not be read at an earlier time.
  void set_horizon(EventTime horizon) {
    horizon_ = horizon;
    oldest_ = oldest_view(live_->plan, *row_set_, horizon);
  }

  /// Takes a row as its source makes it. Call `finish_adding` before anything else.
  void add(const RowView& row);
  void finish_adding();
  void add_all(const PackedRows& rows);
  /// Takes rows that histories have saved.
  void add_saved(const PackedRows& rows);

  PackedRows save() const;
  /// As `add_all`, and returns the rows that its histories were given.
  PackedRows add_and_list(const PackedRows& rows);
  const std::vector<std::unique_ptr<History>>& shards() const { return shards_; }
  History& history_of(std::string_view key) const {
    return *shards_[shard_of(hash_text(key), shards_.size())];
  }
  /// Null if the row set has no table stage.
  const RowTable* table() const { return table_.get(); }
  /// Leaves it fit only to be destroyed.
  std::unique_ptr<History> take_shard(std::size_t shard) { return std::move(shards_[shard]); }

 private:
  void add_to_history(const RowView& row);
  void prune_if_due();

  const Topology* live_;
  const RowSet* row_set_;
  std::vector<std::unique_ptr<History>> shards_;
  std::unique_ptr<RowTable> table_;
  RowBatch unrouted_;
  PackedRows* listed_ = nullptr;
  std::set<std::pair<std::uint32_t, Position>> truncations_;
  EventTime horizon_;
  View oldest_;  ///< The view at the horizon.
  std::size_t unswept_rows_ = 0;
};

}  // namespace tidegate
