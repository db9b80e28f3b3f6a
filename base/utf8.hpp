#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace tidegate {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

bool is_utf8(std::string_view text);

/// The text itself, or its whole characters within `most_bytes` and then `...`.
std::string shortened(std::string_view text, std::size_t most_bytes);

/// Whether the byte is a later one of a character, so that text must not be cut before it.
constexpr bool continues_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

inline std::size_t count_characters(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, continues_character));
}

/// `character` must be one whole, valid character.
inline unsigned code_point(std::string_view character) {
  const auto first = static_cast<unsigned char>(character.front());
  unsigned code = character.size() == 1 ? first : first & (0x7FU >> character.size());
  for (const char byte : character.substr(1)) code = code << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
  return code;
}

inline void append_utf8(std::string& out, unsigned code) {
  const unsigned tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  const unsigned lead = tail == 0 ? 0 : (0xFF80U >> tail) & 0xFFU;
  out += static_cast<char>(lead | code >> (6 * tail));
  for (unsigned left = tail; left > 0; --left) {
    out += static_cast<char>(0x80U | ((code >> (6 * (left - 1))) & 0x3FU));
  }
}

}  // namespace tidegate
