#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "messages/chunk.hpp"

namespace tidegate {

struct Conversion {
  enum class Outcome : std::uint8_t {
    converted,
    unfinished,
    unusable,  ///< A whole value of `size` bytes that cannot be a record.
    too_deep,
    damaged,  ///< Where it ends is unknown; the fault is in the first `size` bytes.
  };

  Outcome outcome = Outcome::unfinished;
  std::size_t size = 0;
  std::string_view reason;  ///< Static text.
};

/// Finds where the record that starts `bytes` ends, and whether it is a sound map. If `keys` is given, it
/// gets the map's own keys as JSON strings. Memory follows the bytes given, not declared sizes.
Conversion check_msgpack(std::string_view bytes, std::vector<std::string>* keys = nullptr);

/// `value` must be a part of a record that is sound.
void append_msgpack_as_json(Bytes& out, std::string_view value);

/// For chunks of records that `check_msgpack` has found sound.
std::shared_ptr<const ChunkFormat> msgpack_format();

bool starts_msgpack_map(char lead);

}  // namespace tidegate
