#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "base/text_map.hpp"
#include "storage/history/slice_view.hpp"

namespace tidegate {

/// What a replay vouches for in one row set, and so which live rows it replaces and which stay. It goes by
/// entity: a key, or a primary key where a key has many rows.
class Coverage {
 public:
  enum class Extent : std::uint8_t {
    log,      ///< Every row that there is.
    period,   ///< Every row between its least and its greatest time.
    partial,  ///< Only the times at which it has a row of the entity.
  };
  struct Outcome {
    std::uint64_t kept_live = 0;
    /// The keys that stay, since the replay has only a part of their folded rows.
    std::uint64_t unmergeable = 0;
  };

  /// The topology must outlive it.
  Coverage(const Topology& topology, std::size_t row_set, Extent extent);

  /// `record` is the row's text in an export, and otherwise empty.
  void note(const RowView& row, std::string_view record = {});

  /// Whether the replay stands in for this row, once all of it is noted.
  bool replaces(const RowView& row) const;

  /// Adds the live rows that stay to the replayed view. `blank` is an empty view, in case it needs one.
  Outcome merge(const PackedRows& live, SliceView& view, SliceView blank) const;
  /// The live entities that the replay should have and lacks. Rows before `counts_from` count for nothing.
  std::uint64_t count_missing(const PackedRows& live, EventTime counts_from) const;

  /// For each entity whose newest version comes with two values, or whose record is repeated: its key.
  const TextMap<std::string>& duplicates() const { return duplicates_; }
  EventTime newest() const { return newest_; }

 private:
  using Age = std::pair<EventTime, Number>;
  struct Entity {
    EventTime first = EventTime::max();
    Age newest;
    std::optional<std::uint64_t> values;  ///< A hash of the newest version's.
  };

  std::string_view entity_of(const RowView& row) const {
    return shape_ == HistoryShape::table ? row.identity : row.key;
  }
  bool has_versions() const { return shape_ == HistoryShape::latest || shape_ == HistoryShape::table; }
  Age age_of(const RowView& row) const;
  bool replaces(const Entity& entity, const RowView& live) const;
  TextSet find_unmergeable(const PackedRows& live) const;

  const Topology& topology_;
  const RowSet& row_set_;
  HistoryShape shape_;
  Extent extent_;
  TextMap<Entity> entities_;
  /// The greatest revision, by the entity's hash and the time.
  absl::flat_hash_map<std::pair<std::uint64_t, std::int64_t>, Number> moments_;
  absl::flat_hash_set<std::uint64_t> records_;
  TextMap<std::string> duplicates_;
  EventTime first_ = EventTime::max();
  EventTime newest_;
};

}  // namespace tidegate
