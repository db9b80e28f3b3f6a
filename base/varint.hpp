#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

// Integers in groups of seven bits, the lowest first, as in Protocol Buffers.
namespace tidegate {

inline constexpr std::size_t max_varint_length = 10;

/// Makes small numbers of either sign short.
constexpr std::uint64_t zigzag(std::int64_t number) {
  return (static_cast<std::uint64_t>(number) << 1U) ^ static_cast<std::uint64_t>(number >> 63U);
}

constexpr std::int64_t unzigzag(std::uint64_t bits) {
  return static_cast<std::int64_t>((bits >> 1U) ^ (0 - (bits & 1U)));
}

/// Returns the end.
inline char* write_varint(char* out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U) *out++ = static_cast<char>(number | 0x80U);
  *out = static_cast<char>(number);
  return out + 1;
}

/// Reads bytes that are known to be sound, and moves `cursor` past them.
inline std::uint64_t read_varint(const char*& cursor) {
  std::uint64_t number = 0;
  for (unsigned shift = 0;; shift += 7) {
    const auto byte = static_cast<std::uint8_t>(*cursor++);
    number |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return number;
  }
}

/// Takes one off the front of any bytes. Returns nothing if they hold none.
inline std::optional<std::uint64_t> take_varint(std::string_view& bytes) {
  std::size_t last = 0;
  while (last < bytes.size() && last < max_varint_length && static_cast<std::uint8_t>(bytes[last]) >= 0x80)
    ++last;
  if (last == bytes.size() || last == max_varint_length) return std::nullopt;
  const char* cursor = bytes.data();
  bytes.remove_prefix(last + 1);
  return read_varint(cursor);
}

}  // namespace tidegate
