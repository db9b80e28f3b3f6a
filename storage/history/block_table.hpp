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
    looked_up_ = 0;
    fetched_ = 0;
  }

  Block* find(std::uint64_t hash, std::string_view key) const {
    fetch_ahead(Use::read);
    Slot& slot = slot_for(hash, key);
    return slot.block ? &slot.block : nullptr;
  }

  /// `make()` gives the block of a new key.
  template <class Make>
  Block& find_or_add(std::uint64_t hash, std::string_view key, Make make) {
    if (4 * size_ >= 3 * slots_.size()) rebuild();
    fetch_ahead(Use::add);
    Slot& slot = slot_for(hash, key);
    if (!slot.block) {
      slot = {hash, make()};
      ++size_;
    }
    return slot.block;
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
    const std::size_t before = size_;
    for_each([&](std::uint64_t hash, Block& block) {
      if (!prune(hash, block)) return;
      block = {};
      --size_;
    });
    if (size_ != before) rebuild();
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

  std::size_t home(std::uint64_t hash) const { return hash & (slots_.size() - 1); }

  Slot& slot_for(std::uint64_t hash, std::string_view key) const {
    for (std::size_t at = home(hash);; at = home(at + 1)) {
      Slot& slot = slots_[at];
      if (!slot.block || (slot.hash == hash && same_text(slot.block.key(), key))) return slot;
    }
  }

  /// A `first` before 0 has wrapped round, and is past the end too.
  template <class Visit>
  static void for_group(std::size_t first, std::size_t size, Visit visit) {
    for (std::size_t at = first; at < size && at - first < group; ++at) visit(at);
  }

  /// An empty slot fetches nothing, without a branch to guess.
  void fetch_start(std::size_t slot) const { slots_[slot].block.prefetch_start(); }

  void fetch_ahead(Use use) const {
    if (looked_up_++ % group != 0) return;
    while (fetched_ < looked_up_ + 3 * group && fetched_ < expected_.size() + 2 * group) fetch_group(use);
  }

  /// Each of the three steps needs what the one before it brought, a group earlier.
  [[gnu::noinline]] void fetch_group(Use use) const {
    const std::size_t size = expected_.size();
    for_group(fetched_ - 2 * group, size, [&](std::size_t at) {
      const Block& block = slots_[home(likely_[at % group])].block;
      if (block) use == Use::read ? block.prefetch_for_read() : block.prefetch_for_add();
    });
    for_group(fetched_ - group, size, [&](std::size_t at) {
      std::size_t slot = home(expected_[at]);
      while (slots_[slot].hash != expected_[at] && slots_[slot].block) slot = home(slot + 1);
      likely_[at % group] = slot;
    });
    for_group(fetched_ - group, size, [&](std::size_t at) { fetch_start(likely_[at % group]); });
    for_group(fetched_, size, [&](std::size_t at) { prefetch_line(&slots_[home(expected_[at])]); });
    fetched_ += group;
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
  mutable std::size_t looked_up_ = 0;
  mutable std::size_t fetched_ = 0;  ///< The slots of the expected keys before this one have been fetched.
  /// The likely slots of the last group whose blocks' starts were fetched.
  mutable std::array<std::size_t, group> likely_{};
};

}  // namespace tidegate
