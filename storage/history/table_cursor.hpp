#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "storage/history/table_timeline.hpp"

namespace tidegate {

/// What a cursor keeps up to date: the newest of the versions that stand, or their aggregates.
class StandingVersions {
 public:
  virtual ~StandingVersions() = default;

  /// The tag is the version's own until it is removed. The version may move, but its row stays.
  virtual void add(const TableRow& row, const Version& version, std::uint64_t tag) = 0;
  virtual void remove(const Version& version, std::uint64_t tag) = 0;
};

/// The versions of one key that stand in one view. Moving it to another view costs as many steps as there are
/// versions in which the two differ, whatever the aggregate and however the views came to see late rows.
class TableCursor {
 public:
  /// The rows must outlive it, and may lose versions only to pruning that it `outlasts`.
  TableCursor(const TableRows& rows, const SourcePlan& source, const TableView& table,
              std::unique_ptr<StandingVersions> standing);
  TableCursor(const TableCursor&) = delete;
  TableCursor& operator=(const TableCursor&) = delete;

  const TableView& table() const { return table_; }
  StandingVersions& standing() const { return *standing_; }
  /// Whether pruning up to this horizon takes nothing that it holds.
  bool outlasts(const View& horizon) const {
    return !has_lost_copies_ && table_.view.last > horizon.last && table_.view.first >= horizon.first;
  }

  void move(const TableView& table, std::span<const TableTimeline::Entry> differences);
  /// Call when a row has gained this version.
  void note(const TableTimeline::Entry& added);
  /// Call when pruning has taken this many additions, and as many removals, from a row without a primary key.
  void note_cancelled(const TableRow& row, std::size_t pairs);

 private:
  struct VisibleBefore {
    bool operator()(const Stamp& left, const Stamp& right) const {
      return VersionOrder::visible_before(left, right);
    }
  };
  struct Counted {
    Stamp stamp;
    std::uint64_t tag = 0;
  };
  /// What the view sees of equal rows without a primary key. Each removal cancels the first addition.
  struct Copies {
    absl::btree_set<Stamp, VisibleBefore> removals;
    absl::btree_set<Stamp, VisibleBefore> cancelled;
    absl::btree_map<Stamp, std::uint64_t, VisibleBefore> left;  ///< With its tag, or 0 if it is not admitted.
  };

  void set_view(const TableView& table);
  void update(const TableTimeline::Entry& entry);
  void update_row(const TableRow& row);
  void update_copies(const TableRow& row, const Stamp& stamp);
  /// Adds or removes the version, unless its tag shows that it is as wanted.
  void set_counted(const TableRow& row, const Stamp& stamp, std::uint64_t& tag, bool is_counted);

  VersionOrder order_;
  bool keyless_;
  bool has_lost_copies_ = false;  ///< Pruning took an addition that it had not cancelled.
  TableView table_;
  std::vector<Position> late_through_;  ///< What the view points to.
  std::unique_ptr<StandingVersions> standing_;
  absl::flat_hash_map<const TableRow*, Counted> counted_;
  absl::flat_hash_map<const TableRow*, Copies> copies_;
  std::uint64_t tags_ = 0;
};

/// The cursors of one feature on one key. Reads that are far apart, as those of needs with different shifts
/// are, each get their own. Reads in no order at all would move a cursor further than a visit of the rows
/// costs, so each read earns a share of that cost, and no move may spend more than has been earned.
class TableCursors {
 public:
  /// A cursor at this view, or null if the read has to visit the rows, which takes `visit_cost` steps.
  /// `make()` gives a new one.
  template <class Make>
  TableCursor* at(const TableView& table, const TableTimeline& timeline, std::size_t visit_cost, Make make) {
    std::unique_ptr<TableCursor>* place = move_or_make_room(table, timeline, visit_cost);
    if (place == nullptr) return nullptr;
    if (!*place) *place = make();
    return place->get();
  }

  void note(const TableTimeline::Entry& added) {
    for (const auto& cursor : cursors_) cursor->note(added);
    excess_ -= std::min(excess_, steps_for_a_version);
  }
  void note_cancelled(const TableRow& row, std::size_t pairs) {
    for (const auto& cursor : cursors_) cursor->note_cancelled(row, pairs);
  }
  /// Call when the rows have been pruned.
  void prune(const View& horizon) {
    std::erase_if(cursors_, [&](const auto& cursor) { return !cursor->outlasts(horizon); });
  }

  /// Whether reads have lately cost far more than they would in order.
  bool are_reads_scattered(std::size_t visit_cost) const { return excess_ > 8 * visit_cost; }

 private:
  /// In order, a version comes into view and leaves it, perhaps for two needs.
  static constexpr std::size_t steps_for_a_version = 4;

  std::unique_ptr<TableCursor>* move_or_make_room(const TableView& table, const TableTimeline& timeline,
                                                  std::size_t visit_cost);

  std::vector<std::unique_ptr<TableCursor>> cursors_;
  std::vector<TableTimeline::Entry> differences_;
  std::size_t credit_ = 0;
  std::size_t excess_ = 0;  ///< The steps taken beyond those that an index would have cost.
};

}  // namespace tidegate
