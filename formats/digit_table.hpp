#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/fast_text.hpp"

namespace tidegate {

/// The four digits of each number below 10,000. Looking them up takes less than half as long as computing
/// them.
extern const std::array<std::uint32_t, 10'000> four_digits;

/// As `write_integer`, but fast for the 9 to 16 digits of a time too.
[[gnu::always_inline]] inline char* write_whole(char* out, std::int64_t number) {
  constexpr std::int64_t eight_digits = 100'000'000;
  if (number < eight_digits || number >= eight_digits * eight_digits) return write_integer(out, number);
  const auto digits = [](std::uint32_t part) {
    return four_digits[part / 10'000] | Word{four_digits[part % 10'000]} << 32U;
  };
  const Word high = digits(static_cast<std::uint32_t>(number / eight_digits));
  const Word low = digits(static_cast<std::uint32_t>(number % eight_digits));
  const std::size_t zeros = bytes_before(high ^ in_every_byte('0'));
  store(out, high >> 8 * zeros);
  return store(out + sizeof(Word) - zeros, low);
}

}  // namespace tidegate
