#pragma once

#include <functional>
#include <vector>

#include "storage/checkpoint/row_codec.hpp"

namespace tidegate {

/// Rows as the state stores them, in blocks of a moderate size.
class PackedRows {
 public:
  void add(const RowView& row) {
    // With its last row, and in LMDB's copy, a block is just under a size that the allocator rounds up to.
    constexpr std::size_t block_bytes = std::size_t{250} << 10U;
    if (!is_open_ || blocks_.back().size() >= block_bytes) {
      // Whoever fills one block will fill the next.
      blocks_.emplace_back().room(std::exchange(is_open_, true) ? block_bytes + block_bytes / 64 : 0);
      encoder_ = {};
    }
    encoder_.append(blocks_.back(), row);
  }
  /// Takes a whole block, as `blocks` gave it.
  void add_block(Bytes block) {
    blocks_.push_back(std::move(block));
    is_open_ = false;
  }

  bool empty() const { return blocks_.empty(); }
  const std::vector<Bytes>& blocks() const { return blocks_; }
  /// Leaves it empty.
  std::vector<Bytes> take_blocks() { return std::exchange(*this, {}).blocks_; }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const Bytes& block : blocks_) for_each_row(block.view(), std::ref(visit));
  }

 private:
  std::vector<Bytes> blocks_;
  RowEncoder encoder_;
  bool is_open_ = false;  ///< `encoder_` belongs to the last block.
};

}  // namespace tidegate
