#pragma once

#include <vector>

#include "storage/history/row_codec.hpp"

namespace tidegate {

/// Rows as the state stores them, in blocks of a moderate size.
struct PackedRows {
  void add(const RowView& row) {
    constexpr std::size_t block_bytes = std::size_t{256} << 10U;
    if (blocks.empty() || blocks.back().size() >= block_bytes) blocks.emplace_back();
    pack_row(Packer(blocks.back()), row);
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const Bytes& block : blocks) {
      for (Unpacker in(block.view()); !in.done();) visit(unpack_row(in));
    }
  }

  std::vector<Bytes> blocks;
};

}  // namespace tidegate
