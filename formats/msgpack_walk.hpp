#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tidegate {

/// Steps over msgpack by its declared sizes, in constant memory. The library's parser cannot: it needs each
/// string whole, and a stack as deep as the nesting.
struct MsgpackWalk {
  enum class Outcome : std::uint8_t { done, unfinished, implausible };

  std::uint64_t values_left = 1;
  std::uint64_t bytes_left = 0;

  /// Moves `at` on through `bytes`. It stops after a header that declares more than `limit`.
  Outcome advance(std::string_view bytes, std::size_t& at, std::size_t limit);
};

/// Reads up to 8 bytes as a number.
std::uint64_t big_endian(std::string_view bytes);

}  // namespace tidegate
