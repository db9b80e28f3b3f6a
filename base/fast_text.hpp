#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/bytes.hpp"

// Text processing on eight bytes at a time (SWAR), for hot paths. A loop over single bytes ends in a branch
// that the processor cannot predict, and a call of memcpy costs more than copying a short key does.
namespace tidegate {

static_assert(std::endian::native == std::endian::little, "the first byte of text must be a word's lowest");

using Word = std::uint64_t;

template <class Value>
Value load(const char* from) {
  Value value;
  std::memcpy(static_cast<void*>(&value), from, sizeof value);
  return value;
}

/// Writes `value` without regard to alignment, and returns the end of what it wrote.
template <class Value>
char* store(char* to, Value value) {
  std::memcpy(to, &value, sizeof value);
  return to + sizeof value;
}

constexpr Word in_every_byte(unsigned char byte) {
  return Word{0x0101010101010101} * byte;
}

/// How many bytes come before the first one that has a bit set in `marks`.
constexpr std::size_t bytes_before(Word marks) {
  return static_cast<std::size_t>(std::countr_zero(marks)) / 8;
}

/// Sets the high bit of the first byte that is not a digit, and perhaps of later bytes.
constexpr Word non_digits(Word word) {
  const Word values = word ^ in_every_byte('0');
  return ((values + in_every_byte(0x80 - 10)) | values) & in_every_byte(0x80);
}

/// The number that eight digits spell.
constexpr std::uint64_t value_of_digits(Word word) {
  word ^= in_every_byte('0');
  word = (word * 10 + (word >> 8U)) & 0x00FF00FF00FF00FF;
  word = (word * 100 + (word >> 16U)) & 0x0000FFFF0000FFFF;
  return (word * 10'000 + (word >> 32U)) & 0xFFFFFFFF;
}

/// Puts zeros before the first `size` bytes of a word, from 1 to 8, and drops the rest.
constexpr Word right_aligned(Word word, std::size_t size) {
  return ((word ^ in_every_byte('0')) << (8 * (sizeof(Word) - size))) ^ in_every_byte('0');
}

/// The eight digits of a number below 100,000,000.
constexpr Word digits_of(std::uint32_t number) {
  const Word fours = number / 10'000 | Word{number % 10'000} << 32U;
  const Word hundreds = (fours * 10'486 >> 20U) & 0x0000007F0000007F;
  const Word pairs = hundreds | (fours - 100 * hundreds) << 16U;
  const Word tens = (pairs * 103 >> 10U) & 0x000F000F000F000F;
  return (tens | (pairs - 10 * tens) << 8U) | in_every_byte('0');
}

inline constexpr std::size_t max_integer_length = 20;

/// Writes a number in decimal, and returns its end. It may write past that end, but stays within
/// `max_integer_length` bytes.
[[gnu::always_inline]] inline char* write_integer(char* out, std::int64_t number) {
  if (number < 0 || number >= 100'000'000) return std::to_chars(out, out + max_integer_length, number).ptr;
  // The length does not wait for the digits, so neither does what is written next. A number of so many bits
  // has one of two lengths, and adding this carries into the longer.
  static constexpr std::array<std::uint64_t, 27> lengths = [] {
    std::array<std::uint64_t, 27> table{};
    for (std::size_t bit = 0; bit < table.size(); ++bit) {
      std::uint64_t length = 1;
      std::uint64_t longer_from = 10;
      for (; longer_from <= std::uint64_t{1} << bit; longer_from *= 10) ++length;
      table[bit] = ((length + 1) << 32U) - longer_from;
    }
    return table;
  }();
  const auto small = static_cast<std::uint32_t>(number);
  const std::size_t length = (small + lengths[static_cast<unsigned>(31 ^ __builtin_clz(small | 1U))]) >> 32U;
  store(out, digits_of(small) >> (8 * (sizeof(Word) - length)));
  return out + length;
}

/// Copies the first and the last `Part` bytes, which may overlap.
template <std::size_t Part>
[[gnu::always_inline]] inline void copy_ends(char* to, const char* from, std::size_t size) {
  std::memcpy(to, from, Part);
  std::memcpy(to + size - Part, from + size - Part, Part);
}

/// Copies text that is usually short, touching nothing beyond either end. Returns the end.
[[gnu::always_inline]] inline char* copy_text(char* to, std::string_view text) {
  const char* const from = text.data();
  const std::size_t size = text.size();
  if (size > 64) {
    std::memcpy(to, from, size);
  } else if (size > 32) {
    copy_ends<32>(to, from, size);
  } else if (size >= 16) {
    copy_ends<16>(to, from, size);
  } else if (size >= 8) {
    copy_ends<8>(to, from, size);
  } else if (size >= 4) {
    copy_ends<4>(to, from, size);
  } else if (size > 0) {
    copy_ends<1>(to, from, size);
    to[size / 2] = from[size / 2];
  }
  return to + size;
}

/// Copies in whole steps, so a length that varies costs no branch. It reads and writes up to a step beyond
/// the text, so both places must be parts of a Bytes. Returns the end.
template <std::size_t Step = 16>
[[gnu::always_inline]] inline char* copy_padded(char* to, std::string_view text) {
  static_assert(Step <= Bytes::padding);
  std::memcpy(to, text.data(), Step);
  for (std::size_t done = Step; done < text.size(); done += Step) {
    std::memcpy(to + done, text.data() + done, Step);
    // Otherwise GCC makes a call of memcpy of this loop.
    asm volatile("");
  }
  return to + text.size();
}

/// Like `Bytes::append`, but faster for short text.
[[gnu::always_inline]] inline Span append_short(Bytes& out, std::string_view text) {
  const std::size_t begin = out.size();
  out.commit(copy_text(out.room(text.size()), text));
  return Span::between(begin, begin + text.size());
}

[[gnu::always_inline]] inline bool same_text(std::string_view left, std::string_view right) {
  const std::size_t size = left.size();
  if (size != right.size()) return false;
  if (size < sizeof(Word) / 2 || size > 2 * sizeof(Word)) return left == right;
  if (size < sizeof(Word)) {
    const auto half = [&](std::size_t at) {
      return load<std::uint32_t>(left.data() + at) ^ load<std::uint32_t>(right.data() + at);
    };
    return (half(0) | half(size - sizeof(std::uint32_t))) == 0;
  }
  const auto differences = [&](std::size_t at) {
    return load<Word>(left.data() + at) ^ load<Word>(right.data() + at);
  };
  return (differences(0) | differences(size - sizeof(Word))) == 0;
}

}  // namespace tidegate
