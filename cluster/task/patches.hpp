#pragma once

#include <string_view>

#include "base/bytes.hpp"

namespace tidegate::cluster {

// A patch is a Zstandard frame that has the earlier bytes as its prefix, and a checksum.

Bytes make_patch(std::string_view before, std::string_view after);
/// Throws a Failure if it is no patch of these bytes.
Bytes apply_patch(std::string_view before, std::string_view patch);

/// Neither side of a patch may be larger.
inline constexpr std::size_t max_patched_bytes = std::size_t{32} << 20U;

}  // namespace tidegate::cluster
