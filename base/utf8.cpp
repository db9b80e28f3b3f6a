#include "base/utf8.hpp"

#include <simdjson.h>

#include <algorithm>

namespace tidegate {

bool is_utf8(std::string_view text) {
  // Most text is short and ASCII, and this loop costs less than setting up the vector code.
  unsigned bits = 0;
  for (const char byte : text) bits |= static_cast<unsigned char>(byte);
  return bits < 0x80 || simdjson::validate_utf8(text.data(), text.size());
}

bool has_utf8_sequence(std::string_view text) {
  return std::ranges::adjacent_find(text, [](unsigned char lead, unsigned char next) {
           return lead >= 0xC2 && lead <= 0xF4 && (next & 0xC0U) == 0x80;
         }) != text.end();
}

}  // namespace tidegate
