#include "formats/msgpack_walk.hpp"

#include <algorithm>

namespace tidegate {
namespace {

/// What a value's first byte says of the rest.
struct Header {
  unsigned count_bytes = 0;  ///< The width of the count that follows, or 0 if `count` is it.
  unsigned count = 0;
  unsigned values_each = 0;  ///< 1 in an array and 2 in a map; otherwise the count is of bytes.
  unsigned type_bytes = 0;   ///< 1 in an extension.
};

Header header_of(unsigned lead) {
  if (lead < 0x80 || lead >= 0xE0) return {};
  if (lead < 0x90) return {.count = lead - 0x80, .values_each = 2};
  if (lead < 0xA0) return {.count = lead - 0x90, .values_each = 1};
  if (lead < 0xC0) return {.count = lead - 0xA0};                                  // fixstr
  if (lead < 0xC4) return {};                                                      // nil, false, true
  if (lead < 0xC7) return {.count_bytes = 1U << (lead - 0xC4)};                    // bin
  if (lead < 0xCA) return {.count_bytes = 1U << (lead - 0xC7), .type_bytes = 1};   // ext
  if (lead < 0xCC) return {.count = 4U << (lead - 0xCA)};                          // float
  if (lead < 0xD4) return {.count = 1U << (lead % 4)};                             // uint, int
  if (lead < 0xD9) return {.count = 1U << (lead - 0xD4), .type_bytes = 1};         // fixext
  if (lead < 0xDC) return {.count_bytes = 1U << (lead - 0xD9)};                    // str
  return {.count_bytes = 2U << (lead % 2), .values_each = lead < 0xDE ? 1U : 2U};  // array, map
}

}  // namespace

MsgpackWalk::Outcome MsgpackWalk::advance(std::string_view bytes, std::size_t& at, std::size_t limit) {
  while (true) {
    const std::size_t step = std::min<std::uint64_t>(bytes_left, bytes.size() - at);
    at += step;
    bytes_left -= step;
    if (bytes_left == 0 && values_left == 0) return Outcome::done;
    if (at == bytes.size()) return Outcome::unfinished;

    const Header header = header_of(static_cast<unsigned char>(bytes[at]));
    if (at + header.count_bytes >= bytes.size()) return Outcome::unfinished;
    const std::uint64_t count = header.count + big_endian(bytes.substr(at + 1, header.count_bytes));
    at += 1 + header.count_bytes;
    if (count > limit) return Outcome::implausible;
    values_left = values_left - 1 + count * header.values_each;
    if (header.values_each == 0) bytes_left = count + header.type_bytes;
  }
}

std::uint64_t big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const char byte : bytes) number = number << 8U | static_cast<unsigned char>(byte);
  return number;
}

}  // namespace tidegate
