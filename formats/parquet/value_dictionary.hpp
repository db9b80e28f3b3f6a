#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"
#include "base/bytes.hpp"

namespace tidegate::pages {

/// The distinct values of a column chunk, in Parquet's plain encoding.
class ValueDictionary {
 public:
  /// A value has this many bytes. With 0, it is text after its length.
  explicit ValueDictionary(std::size_t width) : width_(width) {}

  /// Adds the values of a page, and gives their indexes. Returns false, with no entry added, if they are
  /// too many or seldom repeat. It must then be given no more.
  bool add(std::string_view values, Buffer<std::uint16_t>& indexes);

  std::string_view values() const { return values_.view(); }
  std::size_t size() const { return size_; }
  unsigned index_bits() const {
    return static_cast<unsigned>(std::bit_width(std::max<std::size_t>(size_, 2) - 1));
  }

 private:
  struct Slot {
    std::uint64_t word = 0;  ///< The value itself, or the hash of one that is no word.
    std::uint32_t end = 0;   ///< Of the value in `values_`. 0 if the slot is empty.
    std::uint16_t index = 0;
  };
  static constexpr std::size_t most_bytes = std::size_t{256} << 10U;

  template <class Whole>
  bool add_words(std::string_view values, Buffer<std::uint16_t>& indexes);
  bool add_texts(std::string_view values, Buffer<std::uint16_t>& indexes);
  template <class IsSame>
  Slot& slot_for(std::uint64_t word, IsSame is_same);
  /// Returns false if it is full. Otherwise the value is the last entry, and slots may have moved.
  bool insert(Slot& slot, std::uint64_t word, std::string_view value);

  std::size_t width_;
  Bytes values_;
  std::size_t size_ = 0;
  std::vector<Slot> slots_;
};

}  // namespace tidegate::pages
