#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fast_text.hpp"
#include "base/prefetch.hpp"
#include "storage/aggregate/row_block.hpp"

namespace tidegate {

/// Row blocks by key. Its slots lie open, so that it can fetch the keys that are about to be used while the
/// present one is worked on; a library's table hides where a key will be. A reference lasts until the next
/// key is added.
class BlockTable {
 public:
  std::size_t size() const { return size_; }

  /// The hashes that the next look-ups will have. A wrong guess costs only time.
  void expect(std::span<const std::uint64_t> hashes) const {
    expected_.assign(hashes.begin(), hashes.end());
    for (next_ = 0; next_ < 3 * stride;) fetch_ahead();
  }

  RowBlock* find(std::uint64_t hash, std::string_view key) const {
    Slot& slot = slot_for(hash, key);
    return slot.block ? &slot.block : nullptr;
  }

  RowBlock& find_or_add(std::uint64_t hash, std::string_view key, std::size_t row_size) {
    if (4 * size_ >= 3 * slots_.size()) rebuild();
    Slot& slot = slot_for(hash, key);
    if (!slot.block) {
      // A key soon has a second row, before its first can go.
      constexpr std::size_t small_row = 64;
      slot = {hash, RowBlock(key, row_size, row_size <= small_row ? 2 : 1)};
      ++size_;
    }
    return slot.block;
  }

  /// Calls `visit(hash, block)` for every block that has one of the hashes.
  template <class Visit>
  void for_each_of(std::span<const std::uint64_t> hashes, Visit visit) const {
    expect(hashes);
    for (const std::uint64_t hash : hashes) {
      fetch_ahead();
      for (std::size_t at = home(hash); slots_[at].block; at = home(at + 1)) {
        if (slots_[at].hash == hash) visit(hash, slots_[at].block);
      }
    }
  }

  /// Calls `visit(hash, block)` in no particular order.
  template <class Visit>
  void for_each(Visit visit) const {
    for (std::size_t at = 0; at < slots_.size(); ++at) {
      if (const Slot& ahead = slots_[home(at + 2 * prefetch_distance)]; ahead.block)
        ahead.block.prefetch_start();
      if (slots_[at].block) visit(slots_[at].hash, slots_[at].block);
    }
  }

  /// Drops the blocks for which `prune(hash, block)`, which may change the block, returns true.
  template <class Prune>
  void erase_if(Prune prune) {
    const std::size_t before = size_;
    for_each([&](std::uint64_t hash, RowBlock& block) {
      if (!prune(hash, block)) return;
      block = {};
      --size_;
    });
    if (size_ != before) rebuild();
  }

 private:
  struct Slot {
    std::uint64_t hash = 0;
    RowBlock block;
  };
  static constexpr std::size_t fewest_slots = 16;
  /// How many look-ups lie between one fetch and the next, which needs what it brought.
  static constexpr std::size_t stride = 6;

  std::size_t home(std::uint64_t hash) const { return hash & (slots_.size() - 1); }

  Slot& slot_for(std::uint64_t hash, std::string_view key) const {
    fetch_ahead();
    for (std::size_t at = home(hash);; at = home(at + 1)) {
      Slot& slot = slots_[at];
      if (!slot.block || (slot.hash == hash && same_text(slot.block.key(), key))) return slot;
    }
  }

  const RowBlock& likely_block(std::uint64_t hash) const {
    std::size_t at = home(hash);
    while (slots_[at].hash != hash && slots_[at].block) at = home(at + 1);
    return slots_[at].block;
  }

  void fetch_ahead() const {
    const std::size_t at = next_++;
    // Indexes before the first wrap round, and are past the end too.
    if (at < expected_.size()) prefetch_object(&slots_[home(expected_[at])]);
    if (at - stride < expected_.size()) {
      if (const RowBlock& block = likely_block(expected_[at - stride])) block.prefetch_start();
    }
    if (at - 2 * stride < expected_.size()) {
      if (const RowBlock& block = likely_block(expected_[at - 2 * stride])) block.prefetch_rest();
    }
  }

  [[gnu::noinline]] void rebuild() {
    const std::size_t count = std::max(fewest_slots, std::bit_ceil(size_ + size_ / 2));
    for (Slot& slot : std::exchange(slots_, std::vector<Slot>(count))) {
      if (!slot.block) continue;
      std::size_t at = home(slot.hash);
      while (slots_[at].block) at = home(at + 1);
      slots_[at] = std::move(slot);
    }
  }

  mutable std::vector<Slot> slots_ = std::vector<Slot>(fewest_slots);
  std::size_t size_ = 0;
  mutable std::vector<std::uint64_t> expected_;
  mutable std::size_t next_ = 0;
};

}  // namespace tidegate
