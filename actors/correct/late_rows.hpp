#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "base/text_map.hpp"
#include "messages/rows.hpp"

namespace tidegate {

/// The stamps of a shard's late rows, in the order in which answers take them in. A truncation is every
/// key's. The rows themselves are in the feature's history.
class LateRows {
 public:
  explicit LateRows(bool sliced) : sliced_(sliced) {}

  std::size_t size() const { return size_; }

  /// Gives the row its turn now.
  void add(std::string_view key, const Stamp& stamp) {
    (stamp.op == Op::truncate ? truncations_ : by_key_[key]).push_back({next_turn_++, stamp});
    ++size_;
  }

  /// Leaves the row's turn to `take_due`.
  void defer(std::string_view key, const Stamp& stamp) {
    deferred_[std::string(slice_of(key, sliced_))].emplace(
        Place{stamp.visible, stamp.partition, stamp.position}, std::pair(std::string(key), stamp));
  }

  /// Calls `take(key, stamp)` for the deferred rows that are visible before `bound(slice)`, by visible-from,
  /// partition and position. With the watermark as the bound, that order depends on the logs alone.
  template <class Bound, class Take>
  void take_due(Bound bound, Take take) {
    for (auto slice = deferred_.begin(); slice != deferred_.end();) {
      auto& rows = slice->second;
      const auto end = rows.lower_bound({bound(slice->first), 0, {}});
      std::for_each(rows.begin(), end, [&](const auto& row) { take(row.second.first, row.second.second); });
      rows.erase(rows.begin(), end);
      slice = rows.empty() ? deferred_.erase(slice) : std::next(slice);
    }
  }

  /// Visits the stamps that have had their turn.
  template <class Visit>
  void for_each(std::string_view key, Visit visit) const {
    auto truncation = truncations_.begin();
    if (const auto found = by_key_.find(key); found != by_key_.end()) {
      for (const Turn& row : found->second) {
        for (; truncation != truncations_.end() && truncation->number < row.number; ++truncation)
          visit(truncation->stamp);
        visit(row.stamp);
      }
    }
    for (; truncation != truncations_.end(); ++truncation) visit(truncation->stamp);
  }

  /// Drops the rows that are visible by `seen(key)`.
  template <class Seen>
  void forget(Seen seen) {
    for (auto key = by_key_.begin(); key != by_key_.end();) {
      const EventTime time = seen(key->first);
      size_ -= std::erase_if(key->second, [&](const Turn& row) { return row.stamp.visible <= time; });
      const auto visited = key++;
      if (visited->second.empty()) by_key_.erase(visited);
    }
  }

 private:
  struct Turn {
    std::uint64_t number = 0;
    Stamp stamp;
  };
  using Place = std::tuple<EventTime, std::uint32_t, Position>;

  bool sliced_;
  TextMap<std::vector<Turn>> by_key_;
  std::vector<Turn> truncations_;
  std::map<std::string, std::multimap<Place, std::pair<std::string, Stamp>>> deferred_;  ///< By slice.
  std::uint64_t next_turn_ = 0;
  std::size_t size_ = 0;
};

}  // namespace tidegate
