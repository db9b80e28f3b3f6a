#include "formats/parquet/run_reader.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <stdexcept>

#include "base/fast_text.hpp"
#include "base/varint.hpp"

namespace tidegate::pages {

RunReader::RunReader(std::string_view bytes, std::size_t bits) : rest_(bytes), bits_(bits) {
  if (bits > 32) throw std::invalid_argument("an index has more than 32 bits");
}

void RunReader::start_run() {
  const std::optional<std::uint64_t> header = take_varint(rest_);
  if (!header || *header > UINT32_MAX) throw std::invalid_argument("a page has too few runs");
  const bool is_packed = (*header & 1U) != 0;
  left_ = (*header >> 1U) * (is_packed ? 8 : 1);
  packed_ = {};
  repeated_ = 0;
  if (bits_ == 0) return;
  if (is_packed) {
    // Some writers leave out the padding of the last run.
    left_ = std::min(left_, rest_.size() * 8 / bits_);
    packed_ = rest_;
    next_bit_ = 0;
    rest_.remove_prefix((left_ * bits_ + 7) / 8);
    return;
  }
  const std::size_t size = (bits_ + 7) / 8;
  if (size > rest_.size()) throw std::invalid_argument("a run is cut off");
  std::memcpy(&repeated_, rest_.data(), size);
  rest_.remove_prefix(size);
}

void RunReader::read(std::span<std::uint32_t> numbers) {
  while (!numbers.empty()) {
    if (left_ == 0) start_run();
    const std::span<std::uint32_t> part = numbers.first(std::min(left_, numbers.size()));
    if (packed_.empty()) {
      std::ranges::fill(part, repeated_);
    } else {
      unpack(part);
    }
    left_ -= part.size();
    numbers = numbers.subspan(part.size());
  }
}

void RunReader::unpack(std::span<std::uint32_t> numbers) {
  const std::string_view packed = packed_;
  const std::size_t bits = bits_;
  const Word mask = (Word{1} << bits) - 1;
  std::size_t bit = next_bit_;
  next_bit_ += numbers.size() * bits;
  const auto unpack_by = [&](auto word_at) {
    for (std::uint32_t& number : numbers) {
      number = static_cast<std::uint32_t>(word_at(bit / 8) >> bit % 8 & mask);
      bit += bits;
    }
  };
  if (next_bit_ / 8 + sizeof(Word) <= packed.size())
    return unpack_by([&](std::size_t at) { return load<Word>(packed.data() + at); });
  unpack_by([&](std::size_t at) {
    Word word = 0;
    std::memcpy(&word, packed.data() + at, std::min(sizeof word, packed.size() - at));
    return word;
  });
}

bool RunReader::skip_repeats(std::uint32_t number, std::size_t count) {
  if (left_ == 0) start_run();
  if (!packed_.empty() || repeated_ != number || left_ < count) return false;
  left_ -= count;
  return true;
}

}  // namespace tidegate::pages
