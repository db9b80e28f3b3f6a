#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

namespace tidegate {

/// MurmurHash3 with 32 bits and a seed of zero. Iceberg's buckets and Feast's field names go by it.
inline std::uint32_t murmur3(std::string_view bytes) {
  const auto scrambled = [](std::string_view part) {
    std::uint32_t word = 0;
    std::ranges::copy(part, reinterpret_cast<char*>(&word));
    return std::rotl(word * 0xcc9e2d51U, 15) * 0x1b873593U;
  };
  const auto length = static_cast<std::uint32_t>(bytes.size());
  std::uint32_t hash = 0;
  for (; bytes.size() >= 4; bytes.remove_prefix(4))
    hash = std::rotl(hash ^ scrambled(bytes.substr(0, 4)), 13) * 5 + 0xe6546b64U;
  hash ^= scrambled(bytes) ^ length;
  hash = (hash ^ hash >> 16U) * 0x85ebca6bU;
  hash = (hash ^ hash >> 13U) * 0xc2b2ae35U;
  return hash ^ hash >> 16U;
}

}  // namespace tidegate
