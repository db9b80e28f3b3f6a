#include "formats/parquet/snappy_block.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "base/fast_text.hpp"
#include "base/prefetch.hpp"
#include "base/varint.hpp"

namespace tidegate::pages {
namespace {

/// The low two bits of an element's first byte, its tag.
enum ElementKind : std::uint8_t { literal, near_copy, copy, far_copy };

constexpr std::size_t short_element = 16;

/// What the tag of a short copy says. For any other, it copies from 0 bytes back, which no element does.
struct CopyTag {
  std::uint32_t size = 1;
  std::uint16_t mask = 0;  ///< Which bits of the next two bytes say how far back it starts.
  std::uint16_t high = 0;  ///< The tag's own bits of that.
};

constexpr std::array<CopyTag, 256> copy_tags = [] {
  std::array<CopyTag, 256> tags{};
  for (std::uint32_t tag = 0; tag < tags.size(); ++tag) {
    if ((tag & 3U) == near_copy)
      tags[tag] = {4 + (tag >> 2U & 7U), 0xFF, static_cast<std::uint16_t>(tag >> 5U << 8U)};
    if ((tag & 3U) == copy && tag >> 2U < short_element) tags[tag] = {(tag >> 2U) + 1, 0xFFFF};
  }
  return tags;
}();

/// The two places may overlap.
[[gnu::always_inline]] inline void move_short(char* to, const char* from) {
  store(to, load<std::array<char, short_element>>(from));
}

struct Unpacker {
  /// Takes a short literal, a short copy, or one after the other. Returns false if it stopped at any other
  /// element. Two short elements' worth of input must be left.
  [[gnu::always_inline]] bool take_usual() {
    prefetch_line(out + 16 * cache_line);
    std::size_t tag = load<std::uint8_t>(at);
    if ((tag & 0xC3U) == literal) {
      const std::size_t size = (tag >> 2U) + 1;
      move_short(out, at + 1);
      out += size;
      at += size + 1;
      tag = load<std::uint8_t>(at);
    }
    // The two kinds of copy follow each other in no order that a branch could learn.
    const CopyTag known = copy_tags[tag];
    const std::size_t size = known.size;
    const std::size_t back = (load<std::uint16_t>(at + 1) & known.mask) | known.high;
    if (back < size || back > static_cast<std::size_t>(out - begin)) return false;
    move_short(out, out - back);
    out += size;
    at += 1 + (tag & 3U);
    return true;
  }

  /// Takes any one element. Returns false if it is damaged.
  [[gnu::always_inline]] bool take_any() {
    const std::size_t tag = load<std::uint8_t>(at++);
    const std::size_t kind = tag & 3U;
    std::size_t size = (tag >> 2U) + 1;
    constexpr std::size_t longest_in_tag = 60;
    const std::size_t more =
        kind == literal ? size - std::min(size, longest_in_tag) : std::size_t{1} << (kind - 1);
    if (more > static_cast<std::size_t>(end - at)) return false;
    std::size_t number = 0;
    for (std::size_t byte = 0; byte < more; ++byte)
      number |= std::size_t{load<std::uint8_t>(at++)} << 8 * byte;
    if (kind == near_copy) return repeat(tag >> 5U << 8U | number, 4 + (tag >> 2U & 7U));
    if (kind != literal) return repeat(number, size);
    if (more > 0) size = number + 1;
    if (size > static_cast<std::size_t>(std::min(end - at, out_end - out))) return false;
    out = copy_text(out, {at, size});
    at += size;
    return true;
  }

  [[gnu::always_inline]] bool repeat(std::size_t back, std::size_t size) {
    if (back == 0 || back > static_cast<std::size_t>(out - begin) ||
        size > static_cast<std::size_t>(out_end - out))
      return false;
    // A copy that overlaps itself repeats a pattern, of which each step doubles what there is.
    const char* const from = out - back;
    for (const char* const stop = out + size; out != stop;)
      out = copy_text(out, {from, static_cast<std::size_t>(std::min(stop - out, out - from))});
    return true;
  }

  const char* at;
  const char* end;
  const char* begin;
  char* out;
  const char* out_end;
};

}  // namespace

std::optional<std::size_t> snappy_size(std::string_view block) {
  // No more than 64 bytes pack into 3.
  constexpr std::size_t best_ratio = 22;
  const std::optional<std::uint64_t> size = take_varint(block);
  return size && *size <= best_ratio * block.size() ? size : std::nullopt;
}

bool unpack_snappy(std::string_view block, std::span<char> out) {
  if (take_varint(block) != out.size() - snappy_slack) return false;
  Unpacker unpacker{block.data(), block.data() + block.size(), out.data(), out.data(),
                    out.data() + out.size() - snappy_slack};
  while (unpacker.at != unpacker.end && unpacker.out <= unpacker.out_end) {
    if (unpacker.end - unpacker.at >= std::ptrdiff_t{2 * short_element} && unpacker.take_usual()) [[likely]]
      continue;
    if (unpacker.out > unpacker.out_end || !unpacker.take_any()) return false;
  }
  return unpacker.out == unpacker.out_end;
}

}  // namespace tidegate::pages
