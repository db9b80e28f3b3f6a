#pragma once

#include <cstdlib>
#include <new>
#include <vector>

#include "base/prefetch.hpp"

namespace tidegate {

/// Keeps small blocks that are given up for the next keys. The allocator links free blocks through their own
/// memory, so with keys that come and go it would wait for each one. One thread uses it at a time.
class BlockPool {
 public:
  /// Sizes are multiples of this.
  static constexpr std::size_t step = 32;

  BlockPool() = default;
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;
  ~BlockPool() {
    for (const std::vector<void*>& blocks : free_) {
      for (void* block : blocks) std::free(block);
    }
  }

  /// The result may also be given to `std::free`.
  void* take(std::size_t size) {
    if (size / step >= free_.size() || free_[size / step].empty()) return allocate(size);
    std::vector<void*>& blocks = free_[size / step];
    void* const block = blocks.back();
    blocks.pop_back();
    bytes_ -= size;
    if (blocks.size() > 1) prefetch_lines<2>(static_cast<const char*>(blocks[blocks.size() - 2]));
    return block;
  }

  void give(void* block, std::size_t size) {
    if (size > max_size || bytes_ > max_bytes) return std::free(block);
    if (size / step >= free_.size()) free_.resize(size / step + 1);
    free_[size / step].push_back(block);
    bytes_ += size;
  }

 private:
  static constexpr std::size_t max_size = 1024;
  static constexpr std::size_t max_bytes = std::size_t{2} << 20U;

  static void* allocate(std::size_t size) {
    void* const block = std::malloc(size);
    if (block == nullptr) throw std::bad_alloc();
    return block;
  }

  std::vector<std::vector<void*>> free_;  ///< By size.
  std::size_t bytes_ = 0;
};

}  // namespace tidegate
