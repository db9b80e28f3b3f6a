#pragma once

#include "base/keys.hpp"
#include "base/time.hpp"
#include "storage/aggregate/row_block.hpp"
#include "storage/history/block_table.hpp"

namespace tidegate {

/// The times at which each name was seen: the memory of notifications, and of trigger ids for `dedup`.
/// A time is a row without bytes.
class TimeSets {
 public:
  std::size_t size() const { return size_; }

  void prefetch(std::span<const std::uint64_t> hashes) const { table_.expect(hashes); }

  void add(std::string_view name, EventTime time) {
    RowBlock& times = table_.find_or_add(hash_text(name), name, [&] { return RowBlock(name, 0, 2); });
    const std::size_t place = times.count_up_to(time);
    if (place > 0 && times.marks()[place - 1].time == time) return;
    if (!times.has_room(0)) times.make_room(0);
    times.insert(place, time, 0);
    ++size_;
  }

  bool has_between(std::string_view name, EventTime first, EventTime last) const {
    const RowBlock* times = table_.find(hash_text(name), name);
    const std::size_t count = times == nullptr ? 0 : times->count_up_to(last);
    return count > 0 && times->marks()[count - 1].time >= first;
  }

  void forget_before(EventTime first) {
    table_.erase_if([&](std::uint64_t /*hash*/, RowBlock& times) {
      const std::size_t old = times.count_up_to(first - Duration{1});
      size_ -= old;
      times.drop(0, old);
      if (old > 0) times.shrink();
      return times.marks().empty();
    });
  }

  /// Drops each name for whose first time `is_erased(name, time)` holds.
  template <class IsErased>
  void erase_if(IsErased is_erased) {
    table_.erase_if([&](std::uint64_t /*hash*/, RowBlock& times) {
      if (times.marks().empty() || !is_erased(times.key(), times.marks().front().time)) return false;
      size_ -= times.marks().size();
      return true;
    });
  }

  template <class Visit>
  void for_each(Visit visit) const {
    table_.for_each([&](std::uint64_t /*hash*/, const RowBlock& times) {
      for (const RowBlock::Mark& mark : times.marks()) visit(times.key(), mark.time);
    });
  }

 private:
  BlockTable<RowBlock> table_;
  std::size_t size_ = 0;
};

}  // namespace tidegate
