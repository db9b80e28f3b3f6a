#include "base/utf8.hpp"

#include <simdjson.h>

namespace tidegate {

bool is_utf8(std::string_view text) {
  // Most text is short and ASCII, and this loop costs less than setting up the vector code.
  unsigned bits = 0;
  for (const char byte : text) bits |= static_cast<unsigned char>(byte);
  return bits < 0x80 || simdjson::validate_utf8(text.data(), text.size());
}

std::string shortened(std::string_view text, std::size_t most_bytes) {
  if (text.size() <= most_bytes) return std::string(text);
  std::size_t end = most_bytes;
  while (end > 0 && continues_character(text[end])) --end;
  return std::string(text.substr(0, end)) + "...";
}

}  // namespace tidegate
