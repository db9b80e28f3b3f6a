#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/bytes.hpp"

namespace tidegate::avro {

/// How a file's blocks are compressed. Cursors store it, so the numbers are fixed.
enum class Codec : std::uint8_t { null = 0, deflate = 1, snappy = 2, zstandard = 3 };

std::optional<Codec> codec_named(std::string_view name);

enum class Unpacking : std::uint8_t { done, damaged, too_large };

/// Appends a compressed block's records. It gives up soon after `most` bytes, whatever the block claims of
/// its size.
Unpacking unpack_block(Codec codec, std::string_view block, std::size_t most, Bytes& out);

}  // namespace tidegate::avro
