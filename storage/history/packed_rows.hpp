#pragma once

#include <functional>
#include <vector>

#include "storage/checkpoint/row_codec.hpp"

namespace tidegate {

/// Rows as the state stores them, in blocks of a moderate size.
class PackedRows {
 public:
  void add(const RowView& row) { encoder_.append(open_block(), row); }
  void add(const RowBatch& rows) {
    if (!rows.is_plain()) return rows.for_each([&](const RowView& row) { add(row); });
    rows.for_each([&](const RowView& row) { encoder_.append_plain(open_block(), row); });
  }
  /// Takes a whole block, as `blocks` gave it.
  void add_block(Bytes block) {
    blocks_.push_back(std::move(block));
    is_open_ = false;
  }

  void add_all(PackedRows more) {
    for (Bytes& block : more.take_blocks()) add_block(std::move(block));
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
  /// With its last row, and in LMDB's copy, a block is just under a size that the allocator rounds up to.
  static constexpr std::size_t block_bytes = std::size_t{250} << 10U;

  Bytes& open_block() {
    if (!is_open_ || blocks_.back().size() >= block_bytes) start_block();
    return blocks_.back();
  }
  [[gnu::noinline]] void start_block() {
    // Whoever fills one block will fill the next.
    blocks_.emplace_back().room(std::exchange(is_open_, true) ? block_bytes + block_bytes / 64 : 0);
    encoder_ = {};
  }

  std::vector<Bytes> blocks_;
  RowEncoder encoder_;
  bool is_open_ = false;  ///< `encoder_` belongs to the last block.
};

}  // namespace tidegate
