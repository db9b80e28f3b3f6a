#pragma once

#include <cstddef>
#include <cstdint>

namespace tidegate {

/// A piece of a batch's bytes. Batches keep all their text in one buffer, so a record allocates nothing.
struct Span {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;

  /// Batches whose size does not follow from a chunk's are cut at this many bytes, far below what a span
  /// reaches.
  static constexpr std::size_t full_batch_bytes = std::size_t{32} << 20U;
  /// A batch of this size can still take any one record.
  static constexpr std::size_t max_bytes = std::size_t{3} << 30U;

  static Span between(std::size_t begin, std::size_t end) {
    return {static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(end - begin)};
  }
};

}  // namespace tidegate
