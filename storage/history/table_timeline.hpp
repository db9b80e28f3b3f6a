#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/node_hash_map.h>

#include <algorithm>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/text_map.hpp"
#include "storage/history/versions.hpp"

namespace tidegate {

/// One row of a changelog's table.
struct TableRow {
  bool has(const Stamp& stamp) const {
    return std::ranges::binary_search(versions.all(), stamp, &VersionOrder::logged_before, &Version::stamp);
  }
  /// The version with this stamp, which must be there.
  const Version& at(const Stamp& stamp) const {
    return *std::ranges::partition_point(versions.all(), [&](const Version& version) {
      return VersionOrder::logged_before(version.stamp, stamp);
    });
  }

  Versions versions;
  std::uint64_t number = 0;
};
/// One key's rows, by primary key or digest. They stay where they are, since indexes point to them.
using TableRows = absl::node_hash_map<std::string, TableRow, TextHash, std::equal_to<>>;

/// A view of a table, with the last truncation that it sees.
struct TableView {
  TableView(const View& seen, const Truncations& truncations);

  /// Whether a version that nothing has replaced makes its row one of the key's.
  bool admits(const Stamp& version) const {
    return is_standing(version) && version.time >= view.first &&
           !(truncation && VersionOrder::logged_before(version, *truncation));
  }

  View view;
  std::optional<Stamp> truncation;
};

/// The versions of all rows of one key, in the orders in which views come to see them.
class TableTimeline {
 public:
  struct Entry {
    Stamp stamp;
    const TableRow* row = nullptr;
  };

  /// The rows must outlive it.
  explicit TableTimeline(const TableRows& rows);

  std::size_t size() const { return by_time_.size(); }
  void add(const Entry& entry);

  /// Lists every version that counts in one view and not in the other, or replaces another in only one, and
  /// maybe a few more. Returns false if there are more than `limit`.
  bool list_differences(const TableView& left, const TableView& right, std::size_t limit,
                        std::vector<Entry>& out) const;

  /// Finds the newest version that stands, or null, among the last few that the view could see. Returns
  /// nothing if it would have to look further back. The rows must have a primary key.
  std::optional<const Version*> find_newest(const TableView& table, VersionOrder order) const;

 private:
  struct ByTime {
    bool operator()(const Entry& left, const Entry& right) const {
      return std::tie(left.stamp.time, left.stamp.partition, left.stamp.position) <
             std::tie(right.stamp.time, right.stamp.partition, right.stamp.position);
    }
  };
  struct ByVisible {
    bool operator()(const Entry& left, const Entry& right) const {
      return left.stamp.visible < right.stamp.visible;
    }
  };
  struct ByPlace {
    bool operator()(const Entry& left, const Entry& right) const {
      return std::tie(left.stamp.partition, left.stamp.position) <
             std::tie(right.stamp.partition, right.stamp.position);
    }
  };

  bool list_late_by_place(const View& left, const View& right, std::size_t limit,
                          std::vector<Entry>& out) const;

  absl::btree_multiset<Entry, ByTime> by_time_;
  absl::btree_multiset<Entry, ByVisible> late_by_visible_;
  absl::btree_multiset<Entry, ByPlace> late_by_place_;
};

}  // namespace tidegate
