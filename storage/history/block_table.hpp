#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fast_text.hpp"
#include "base/prefetch.hpp"
#include "storage/history/run_order.hpp"

namespace tidegate {

/// Blocks of rows by key. Its slots lie open, so that it can fetch the keys that are about to be used while
/// the present one is worked on; a library's table hides where a key will be. A reference lasts until the
/// next key is added.
template <class Block>
class BlockTable {
 public:
  std::size_t size() const { return size_; }

  /// The hashes that the next look-ups will have. A wrong guess costs only time.
  void expect(std::span<const std::uint64_t> hashes) const {
    expected_.assign(hashes.begin(), hashes.end());
    likely_.resize(hashes.size());
    looked_up_ = 0;
    fetched_ = 0;
  }

  [[gnu::always_inline]] Block* find(std::uint64_t hash, std::string_view key) const {
    Slot& slot = slot_for(hash, key, fetch_ahead(Use::read));
    return slot.block ? &slot.block : nullptr;
  }

  /// `make()` gives the block of a new key.
  template <class Make>
  [[gnu::always_inline]] Block& find_or_add(std::uint64_t hash, std::string_view key, Make make) {
    Slot* slot = &slot_for(hash, key, fetch_ahead(Use::add));
    if (slot->block) return slot->block;
    if (4 * size_ >= 3 * mask_) {
      rebuild();
      slot = &slot_for(hash, key, hash);
    }
    *slot = {hash, make()};
    ++size_;
    return slot->block;
  }

  /// Calls `visit(hash, block)` for every block that has one of the hashes.
  template <class Visit>
  void for_each_of(std::span<const std::uint64_t> hashes, Visit visit) const {
    expect(hashes);
    for (const std::uint64_t hash : hashes) {
      fetch_ahead(Use::read);
      for (std::size_t at = home(hash); slots_[at].block; at = home(at + 1)) {
        if (slots_[at].hash == hash) visit(hash, slots_[at].block);
      }
    }
  }

  /// Calls `visit(hash, block)` in no particular order.
  template <class Visit>
  void for_each(Visit visit) const {
    for (std::size_t at = 0; at < slots_.size(); ++at) {
      if (at % group == 0) {
        for (std::size_t ahead = at + group; ahead < at + 2 * group; ++ahead) fetch_start(home(ahead));
      }

      if (slots_[at].block) visit(slots_[at].hash, slots_[at].block);
    }
  }

  /// Calls `visit(hash, block)` by `run_order`.
  template <class Visit>
  void for_each_in_order(Visit visit) const {
    std::vector<std::pair<std::uint64_t, const Block*>> blocks;
    blocks.reserve(size_);
    for (const Slot& slot : slots_) {
      if (slot.block) blocks.emplace_back(slot.hash, &slot.block);
    }
    sort_for_run(blocks);
    for (std::size_t at = 0; at < blocks.size(); ++at) {
      if (at % group == 0) {
        for_group(at + 3 * group, blocks.size(), [&](std::size_t one) { prefetch_line(blocks[one].second); });
        for_group(at + 2 * group, blocks.size(),
                  [&](std::size_t one) { blocks[one].second->prefetch_start(); });
        for_group(at + group, blocks.size(),
                  [&](std::size_t one) { blocks[one].second->prefetch_for_read(); });
      }

      visit(blocks[at].first, *blocks[at].second);
    }
  }

  /// Drops the blocks for which `prune(hash, block)`, which may change the block, returns true.
  template <class Prune>
  void erase_if(Prune prune) {
    // From an empty slot on, each key that stays can move up into the gaps before it.
    std::size_t start = 0;
    while (slots_[start].block) ++start;
    for (std::size_t step = 0; step <= mask_; ++step) {
      const std::size_t at = home(start + step);
      if (step % group == 0) {
        for (std::size_t ahead = at + 2 * group; ahead < at + 3 * group; ++ahead) fetch_start(home(ahead));
      }
      Slot& slot = slots_[at];
      if (!slot.block) continue;
      if (prune(slot.hash, slot.block)) {
        slot = {};
        --size_;
        continue;
      }
      std::size_t gap = home(slot.hash);
      while (gap != at && slots_[gap].block) gap = home(gap + 1);
      if (gap != at) slots_[gap] = std::exchange(slot, {});
    }
    if (8 * size_ < mask_ && mask_ >= fewest_slots) rebuild();
  }

 private:
  struct Slot {
    std::uint64_t hash = 0;
    Block block;
  };
  static constexpr std::size_t fewest_slots = 16;
  /// How many keys are fetched together. A prefetch waits for its page's address, and only those that follow
  /// each other closely wait at the same time.
  static constexpr std::size_t group = 16;
  enum class Use : std::uint8_t { add, read };

  std::size_t home(std::uint64_t hash) const { return hash & mask_; }

  [[gnu::always_inline]] Slot& slot_for(std::uint64_t hash, std::string_view key, std::size_t likely) const {
    Slot* const slots = slots_.data();
    for (std::size_t at = slots[home(likely)].hash == hash ? home(likely) : home(hash);; at = home(at + 1)) {
      Slot& slot = slots[at];
      if (slot.hash == hash) return slot.block && same_text(slot.block.key(), key) ? slot : search(hash, key);
      if (!slot.block) return slot;
    }
  }

  /// For keys that share their hash.
  [[gnu::noinline]] Slot& search(std::uint64_t hash, std::string_view key) const {
    for (std::size_t at = home(hash);; at = home(at + 1)) {
      Slot& slot = slots_[at];
      if (!slot.block || (slot.hash == hash && slot.block.key() == key)) return slot;
    }
  }

  /// A `first` before 0 has wrapped round, and is past the end too.
  template <class Visit>
  static void for_group(std::size_t first, std::size_t size, Visit visit) {
    for (std::size_t at = first, end = first < size ? std::min(size, first + group) : 0; at < end; ++at)
      visit(at);
  }

  /// An empty slot fetches nothing, without a branch to guess.
  void fetch_start(std::size_t slot) const { slots_[slot].block.prefetch_start(); }

  /// Returns the slot that the next key is likely to be in.
  [[gnu::always_inline]] std::size_t fetch_ahead(Use use) const {
    const std::size_t at = looked_up_;
    if (at == expected_.size()) return 0;
    looked_up_ = at + 1;
    while (fetched_ <= at + 3 * group) fetch_group(use);
    return likely_[at];
  }

  /// Each of the three steps needs what the one before it brought, a group earlier.
  [[gnu::noinline]] void fetch_group(Use use) const {
    const std::size_t size = expected_.size();
    const std::size_t mask = mask_;
    const Slot* const slots = slots_.data();
    const std::uint64_t* const expected = expected_.data();
    std::uint32_t* const likely = likely_.data();
    for_group(fetched_ - 2 * group, size, [&](std::size_t at) {
      const Block& block = slots[likely[at] & mask].block;
      if (block) use == Use::read ? block.prefetch_for_read() : block.prefetch_for_add();
    });
    for_group(fetched_ - group, size, [&](std::size_t at) {
      std::size_t slot = expected[at] & mask;
      while (slots[slot].hash != expected[at] && slots[slot].block) slot = (slot + 1) & mask;
      likely[at] = static_cast<std::uint32_t>(slot);
    });
    for_group(fetched_ - group, size, [&](std::size_t at) { slots[likely[at]].block.prefetch_start(); });
    for_group(fetched_, size, [&](std::size_t at) { prefetch_line(&slots[expected[at] & mask]); });
    fetched_ += group;
  }

  [[gnu::noinline]] void rebuild() {
    const std::size_t count = std::max(fewest_slots, std::bit_ceil(size_ + size_ / 2));
    mask_ = count - 1;
    for (Slot& slot : std::exchange(slots_, std::vector<Slot>(count))) {
      if (!slot.block) continue;
      std::size_t at = home(slot.hash);
      while (slots_[at].block) at = home(at + 1);
      slots_[at] = std::move(slot);
    }
  }

  mutable std::vector<Slot> slots_ = std::vector<Slot>(fewest_slots);
  std::size_t mask_ = fewest_slots - 1;
  std::size_t size_ = 0;
  mutable std::vector<std::uint64_t> expected_;
  mutable std::size_t looked_up_ = 0;
  mutable std::size_t fetched_ = 0;  ///< The slots of the expected keys before this one have been fetched.
  /// The slot in which each was found, once its block's start has been fetched.
  mutable std::vector<std::uint32_t> likely_;
};

}  // namespace tidegate
