#pragma once

#include <cstddef>
#include <cstdint>

namespace tidegate {

/// An offset and a length in a batch's bytes. A batch keeps all its text in one buffer, so that a record
/// costs no allocation.
struct Span {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;

  /// A batch whose size is not bounded by a chunk's is cut at this many bytes, far below what 32-bit offsets
  /// can address.
  static constexpr std::size_t full_batch_bytes = std::size_t{32} << 20U;
  /// A batch below this size can take any one more record without overflowing an offset.
  static constexpr std::size_t max_bytes = std::size_t{3} << 30U;

  static Span between(std::size_t begin, std::size_t end) {
    return {static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(end - begin)};
  }
};

}  // namespace tidegate
