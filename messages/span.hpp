#pragma once

#include <cstddef>
#include <cstdint>

namespace tidegate {

/// A piece of a batch's bytes. Batches keep all their text in one buffer, so a record allocates nothing.
struct Span {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;

  static Span between(std::size_t begin, std::size_t end) {
    return {static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(end - begin)};
  }
};

}  // namespace tidegate
