#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <tuple>

#include "messages/watches.hpp"

namespace tidegate {

/// The needs that wait for a notification, by the hash of its name and their trigger's time. Most names have
/// one, which a hash table finds at a fraction of a tree's cost; a hot key's others are in the tree.
class NotificationIndex {
 public:
  bool empty() const { return firsts_.empty() && others_.empty(); }

  void prefetch(std::uint64_t name) const { firsts_.prefetch(name); }

  /// The watch must stay put until it is removed.
  void add(std::uint64_t name, const Watch& watch) {
    if (!firsts_.try_emplace(name, &watch).second) others_.emplace(name, watch.time, watch.id);
  }

  void remove(std::uint64_t name, const Watch& watch) {
    if (const auto found = firsts_.find(name); found != firsts_.end() && found->second == &watch) {
      firsts_.erase(found);
    } else {
      others_.erase({name, watch.time, watch.id});
    }
  }

  /// Calls `visit(id)` for those with a time from `first` to `last`.
  template <class Visit>
  void for_each(std::uint64_t name, EventTime first, EventTime last, Visit visit) const {
    if (const auto found = firsts_.find(name); found != firsts_.end()) {
      if (const Watch& watch = *found->second; watch.time >= first && watch.time <= last) visit(watch.id);
    }
    for (auto next = others_.lower_bound({name, first, {}}); next != others_.end(); ++next) {
      const auto& [awaited, time, id] = *next;
      if (awaited != name || time > last) break;
      visit(id);
    }
  }

 private:
  absl::flat_hash_map<std::uint64_t, const Watch*> firsts_;
  absl::btree_set<std::tuple<std::uint64_t, EventTime, NeedId>> others_;
};

}  // namespace tidegate
