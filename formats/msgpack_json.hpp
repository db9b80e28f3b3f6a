#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"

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

/// Appends the msgpack map that starts `bytes` as one line of JSON, or else leaves `out` as it was. If `keys`
/// is given, it gets the map's own keys as JSON strings. Memory follows the bytes given, not declared sizes.
Conversion msgpack_to_json(std::string_view bytes, Bytes& out, std::vector<std::string>* keys);

bool starts_msgpack_map(char lead);

}  // namespace tidegate
