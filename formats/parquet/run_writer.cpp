#include "formats/parquet/run_writer.hpp"

#include <algorithm>
#include <array>

#include "base/fast_text.hpp"
#include "base/varint.hpp"

namespace tidegate::pages {
namespace {

constexpr std::size_t packed_group = 8;

bool are_all(std::span<const std::uint16_t> numbers, std::uint16_t number) {
  unsigned differences = 0;
  for (const std::uint16_t one : numbers) differences |= one ^ number;
  return differences == 0;
}

/// A group takes `bits` bytes. It writes 16.
char* pack_group(const std::uint16_t* numbers, unsigned bits, char* out) {
  const auto four = [bits](const std::uint16_t* from) {
    return Word{from[0]} | Word{from[1]} << bits | Word{from[2]} << 2 * bits | Word{from[3]} << 3 * bits;
  };
  store(out, four(numbers) | static_cast<unsigned __int128>(four(numbers + 4)) << 4 * bits);
  return out + bits;
}

}  // namespace

void append_packed(std::span<const std::uint16_t> numbers, unsigned bits, Bytes& out) {
  char* at = out.room((numbers.size() / packed_group + 1) * bits);
  for (; numbers.size() >= packed_group; numbers = numbers.subspan(packed_group))
    at = pack_group(numbers.data(), bits, at);
  if (std::array<std::uint16_t, packed_group> last{}; !numbers.empty()) {
    std::ranges::copy(numbers, last.begin());
    at = pack_group(last.data(), bits, at);
  }
  out.commit(at);
}

void append_runs(std::span<const std::uint16_t> numbers, unsigned bits, Bytes& out) {
  // The longest bit-packed run whose header has one byte, which is where other writers cut theirs.
  constexpr std::size_t step = 63 * packed_group;
  const auto step_at = [&](std::size_t first) {
    return numbers.subspan(first, std::min(step, numbers.size() - first));
  };
  while (!numbers.empty()) {
    std::size_t count = 0;
    while (count < numbers.size() && are_all(step_at(count), numbers.front())) count += step_at(count).size();
    char* const header = out.room(max_varint_length + sizeof(std::uint16_t));
    if (count > 0) {
      out.commit(store(write_varint(header, 2 * count), numbers.front()) - (bits <= 8 ? 1 : 0));
    } else {
      count = step_at(0).size();
      out.commit(write_varint(header, (count + packed_group - 1) / packed_group * 2 + 1));
      append_packed(step_at(0), bits, out);
    }
    numbers = numbers.subspan(count);
  }
}

}  // namespace tidegate::pages
