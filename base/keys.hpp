#pragma once

#include <xxhash.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

// A key is the key texts of its fields (see `append_key_text`), joined by a control character that no key
// text holds. In a source with slices, the slice is the key's first part.
namespace tidegate {

inline constexpr char key_separator = '\x1f';
/// Starts each `match` suffix. A key and a suffix together name a notification.
inline constexpr char match_separator = '\x1e';

inline std::uint64_t hash_text(std::string_view text) {
  return XXH3_64bits(text.data(), text.size());
}

/// Uses the high bits, since a shard's hash tables use the low ones.
inline std::size_t shard_of(std::uint64_t hash, std::size_t shards) {
  return ((hash >> 32U) * shards) >> 32U;
}

inline std::string_view slice_of(std::string_view key, bool sliced) {
  return sliced ? key.substr(0, key.find(key_separator)) : std::string_view{};
}

}  // namespace tidegate
