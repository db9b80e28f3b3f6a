#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <utility>
#include <vector>

namespace tidegate {

/// Items that belong deep inside long sorted lists. A hot key that several partitions feed gets thousands
/// in a batch: merging them at once moves its list once, where inserting would move it for each.
template <class List, class Item>
class DeferredInserts {
 public:
  /// An item is deferred if it goes before this many.
  static constexpr std::size_t depth = 32;

  /// The list must stay where it is until `flush`.
  void add(List& list, Item item) { pending_.emplace_back(&list, std::move(item)); }

  /// Calls `list.merge(items)` once for each list.
  void flush() {
    if (pending_.empty()) return;
    std::sort(pending_.begin(), pending_.end(),
              [](const auto& left, const auto& right) { return std::less<>{}(left.first, right.first); });
    std::vector<Item> items;
    for (std::size_t at = 0; at < pending_.size(); ++at) {
      items.push_back(std::move(pending_[at].second));
      if (at + 1 < pending_.size() && pending_[at + 1].first == pending_[at].first) continue;
      pending_[at].first->merge(std::span(items));
      items.clear();
    }
    pending_ = decltype(pending_){};
  }

 private:
  std::vector<std::pair<List*, Item>> pending_;
};

/// Moves `items` into a sorted list, and returns the index of the first element that changed.
template <class List, class Item, class Before>
std::size_t merge_sorted(List& list, std::span<Item> items, Before before) {
  std::sort(items.begin(), items.end(), before);
  const auto first = std::upper_bound(list.begin(), list.end(), items.front(), before) - list.begin();
  for (Item& item : items) list.push_back(std::move(item));
  std::inplace_merge(list.begin() + first, list.end() - std::ssize(items), list.end(), before);
  return static_cast<std::size_t>(first);
}

}  // namespace tidegate
