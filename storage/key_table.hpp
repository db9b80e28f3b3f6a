#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <string_view>

#include "storage/small_bytes.hpp"

namespace tidegate {

/// Values by key, found through the key's known hash. The index holds only pointers, so it stays small,
/// and a batch can fetch all its entries from memory before it touches the first.
template <class Value>
class KeyTable {
 public:
  std::size_t size() const { return index_.size(); }

  void prefetch(std::uint64_t hash) const {
    const auto found = index_.find(hash);
    if (found == index_.end()) return;
    const auto* entry = reinterpret_cast<const char*>(found->second.get());
    __builtin_prefetch(entry);
    __builtin_prefetch(entry + 64);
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
    for (const auto& slot : index_) {
      for (Entry* entry = slot.second.get(); entry != nullptr; entry = entry->collided.get()) {
        visit(entry->key.view(), entry->value);
      }
    }
  }

  /// Drops the entries for which `prune(key, value)`, which may change the value, returns true.
  template <class Prune>
  void erase_if(Prune prune) {
    for (auto slot = index_.begin(); slot != index_.end();) {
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
  struct AlreadyHashed {
    std::size_t operator()(std::uint64_t hash) const { return hash; }
  };

  absl::flat_hash_map<std::uint64_t, std::unique_ptr<Entry>, AlreadyHashed> index_;
};

}  // namespace tidegate
