#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>

#include "messages/keys.hpp"
#include "messages/time.hpp"
#include "storage/key_table.hpp"

namespace tidegate {

/// The times at which each name was seen: the memory of notifications, and of trigger ids for `dedup`.
class TimeSets {
 public:
  std::size_t size() const { return size_; }

  void prefetch(std::span<const std::uint64_t> hashes) const {
    table_.prefetch(hashes, [](const Times& times) { __builtin_prefetch(times.data()); });
  }

  void add(std::string_view name, EventTime time) {
    Times& times = table_.find_or_add(hash_text(name), name);
    auto* place = std::lower_bound(times.begin(), times.end(), time);
    if (place != times.end() && *place == time) return;
    times.insert(place, time);
    ++size_;
  }

  bool has_between(std::string_view name, EventTime first, EventTime last) const {
    const Times* times = table_.find(hash_text(name), name);
    if (times == nullptr) return false;
    const auto* found = std::lower_bound(times->begin(), times->end(), first);
    return found != times->end() && *found <= last;
  }

  void forget_before(EventTime first) {
    table_.erase_if([&](std::string_view /*name*/, Times& times) {
      auto* kept = std::lower_bound(times.begin(), times.end(), first);
      size_ -= static_cast<std::size_t>(kept - times.begin());
      times.erase(times.begin(), kept);
      return times.empty();
    });
  }

  template <class Visit>
  void for_each(Visit visit) const {
    table_.for_each([&](std::string_view name, const Times& times) {
      for (const EventTime time : times) visit(name, time);
    });
  }

 private:
  using Times = absl::InlinedVector<EventTime, 2>;
  KeyTable<Times> table_;
  std::size_t size_ = 0;
};

}  // namespace tidegate
