#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "base/text_map.hpp"
#include "messages/rows.hpp"

namespace tidegate {

/// The reads that a row may change, by the `View::last` of the first and the last of them.
struct AffectedReads {
  bool empty() const { return last < first; }

  EventTime first;
  EventTime last;
};

/// The stamps of a shard's late rows, in the order in which answers take them in. A truncation is every
/// key's. The rows themselves are in the feature's history.
class LateRows {
 public:
  explicit LateRows(bool sliced) : sliced_(sliced) {}

  std::size_t size() const { return size_; }

  /// Gives the row its turn now. `reads` must not be empty.
  void add(std::string_view key, const Stamp& stamp, AffectedReads reads) {
    const auto length = static_cast<std::uint64_t>((reads.last - reads.first).count());
    (stamp.op == Op::truncate ? truncations_ : by_key_[key])
        .emplace(std::pair(static_cast<int>(std::bit_width(length)), reads.first),
                 Turn{next_turn_++, reads.last, stamp});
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

  /// Visits in turn the stamps that have had theirs, and may change the read whose `View::last` is `at`.
  template <class Visit>
  void for_each(std::string_view key, EventTime at, Visit visit) const {
    Found found;
    find(truncations_, at, found);
    if (const auto turns = by_key_.find(key); turns != by_key_.end()) find(turns->second, at, found);
    std::ranges::sort(found, {}, &Turn::number);
    for (const Turn* turn : found) visit(turn->stamp);
  }

  /// Drops the rows that change no read from `oldest(key)` on.
  template <class Oldest>
  void forget(Oldest oldest) {
    for (auto key = by_key_.begin(); key != by_key_.end();) {
      const EventTime time = oldest(key->first);
      size_ -= absl::erase_if(key->second, [&](const auto& turn) { return turn.second.last_read < time; });
      const auto visited = key++;
      if (visited->second.empty()) by_key_.erase(visited);
    }
  }

 private:
  struct Turn {
    std::uint64_t number = 0;
    EventTime last_read;
    Stamp stamp;
  };
  /// By the bits in the length of their span of reads, and then by its start. Spans of like length that hold
  /// a time all start shortly before it.
  using Turns = absl::btree_multimap<std::pair<int, EventTime>, Turn>;
  using Found = absl::InlinedVector<const Turn*, 8>;
  using Place = std::tuple<EventTime, std::uint32_t, Position>;

  static void find(const Turns& turns, EventTime at, Found& found) {
    for (auto next = turns.begin(); next != turns.end();) {
      const int bits = next->first.first;
      const Duration longest{
          static_cast<std::int64_t>((std::uint64_t{1} << static_cast<unsigned>(bits)) - 1)};
      next = turns.lower_bound({bits, at - longest});
      for (; next != turns.end() && next->first <= std::pair(bits, at); ++next) {
        if (next->second.last_read >= at) found.push_back(&next->second);
      }
      next = turns.lower_bound({bits + 1, EventTime::min()});
    }
  }

  bool sliced_;
  TextMap<Turns> by_key_;
  Turns truncations_;
  std::map<std::string, std::multimap<Place, std::pair<std::string, Stamp>>> deferred_;  ///< By slice.
  std::uint64_t next_turn_ = 0;
  std::size_t size_ = 0;
};

}  // namespace tidegate
