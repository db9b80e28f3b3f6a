#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

// Snappy's raw format. A column of keys or times packs into a short literal and a short copy for each value.
// The library moves 64 bytes for each of those, and takes two to three times as long over such a page.
namespace tidegate::pages {

/// The room that `unpack_snappy` needs beyond what it unpacks.
inline constexpr std::size_t snappy_slack = 64;

/// The size that a block claims to unpack to, unless that is impossible.
std::optional<std::size_t> snappy_size(std::string_view block);

/// `out` must have that size, and `snappy_slack` bytes more. Returns false if the block is damaged.
bool unpack_snappy(std::string_view block, std::span<char> out);

}  // namespace tidegate::pages
