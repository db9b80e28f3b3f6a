#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/prefetch.hpp"
#include "storage/history/run_order.hpp"
#include "storage/history/small_bytes.hpp"

namespace tidegate {

/// Values by key, found through the key's known hash. The index holds only pointers, so it stays small,
/// and a batch can fetch all its entries from memory before it touches the first.
template <class Value>
class KeyTable {
 public:
  std::size_t size() const { return index_.size(); }

  /// Fetches the keys' entries, and then calls `fetch_more(value)` for what they point to. Each pass waits
  /// for memory once for many keys, where a look-up would wait three times for each.
  template <class FetchMore>
  void prefetch(std::span<const std::uint64_t> hashes, FetchMore fetch_more) const {
    for (const std::uint64_t hash : hashes) index_.prefetch(hash);
    fetched_.clear();
    for (const std::uint64_t hash : hashes) {
      const auto found = index_.find(hash);
      if (found == index_.end()) continue;
      fetched_.push_back(found->second.get());
      prefetch_object(found->second.get());
    }
    for (const Entry* entry : fetched_) fetch_more(entry->value);
  }

  Value* find(std::uint64_t hash, std::string_view key) const {
    const auto found = index_.find(hash);
    Entry* entry = found == index_.end() ? nullptr : found->second.get();
    while (entry != nullptr && entry->key.view() != key) entry = entry->collided.get();
    return entry == nullptr ? nullptr : &entry->value;
  }

  Value& find_or_add(std::uint64_t hash, std::string_view key) {
    std::unique_ptr<Entry>* link = &index_[hash];
    while (*link && (*link)->key.view() != key) link = &(*link)->collided;
    if (!*link) *link = std::make_unique<Entry>(key);
    return (*link)->value;
  }

  /// Calls `visit(key, value)` in no particular order.
  template <class Visit>
  void for_each(Visit visit) const {
    auto ahead = lead(index_.begin());
    for (const auto& slot : index_) {
      if (ahead != index_.end()) prefetch_object((ahead++)->second.get());
      for (Entry* entry = slot.second.get(); entry != nullptr; entry = entry->collided.get()) {
        visit(entry->key.view(), entry->value);
      }
    }
  }

  /// Calls `visit(hash, key, value)` by `run_order`.
  template <class Visit>
  void for_each_in_order(Visit visit) const {
    std::vector<std::pair<std::uint64_t, const Entry*>> entries;
    entries.reserve(index_.size());
    for (const auto& [hash, entry] : index_) entries.emplace_back(hash, entry.get());
    sort_for_run(entries);
    for (std::size_t at = 0; at < entries.size(); ++at) {
      if (at + prefetch_distance < entries.size()) prefetch_object(entries[at + prefetch_distance].second);
      for (const Entry* entry = entries[at].second; entry != nullptr; entry = entry->collided.get())
        visit(entries[at].first, entry->key.view(), entry->value);
    }
  }

  /// Drops the entries for which `prune(key, value)`, which may change the value, returns true.
  template <class Prune>
  void erase_if(Prune prune) {
    auto ahead = lead(index_.begin());
    for (auto slot = index_.begin(); slot != index_.end();) {
      if (ahead != index_.end()) prefetch_object((ahead++)->second.get());
      for (std::unique_ptr<Entry>* link = &slot->second; *link;) {
        if (prune((*link)->key.view(), (*link)->value)) {
          *link = std::move((*link)->collided);
        } else {
          link = &(*link)->collided;
        }
      }
      const auto visited = slot++;
      if (!visited->second) index_.erase(visited);
    }
    if (index_.size() < index_.capacity() / 8) index_.rehash(0);
  }

 private:
  struct Entry {
    explicit Entry(std::string_view text) : key(text) {}
    SmallBytes<24> key;
    std::unique_ptr<Entry> collided;
    Value value;
  };
  /// Where a pass over all keys fetches entries ahead of itself.
  template <class Iterator>
  Iterator lead(Iterator first) const {
    return std::next(first, static_cast<std::ptrdiff_t>(std::min(prefetch_distance, index_.size())));
  }
  struct AlreadyHashed {
    std::size_t operator()(std::uint64_t hash) const { return hash; }
  };

  absl::flat_hash_map<std::uint64_t, std::unique_ptr<Entry>, AlreadyHashed> index_;
  mutable std::vector<const Entry*> fetched_;
};

}  // namespace tidegate
