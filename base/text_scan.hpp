#pragma once

#include <bit>
#include <cstddef>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/fast_text.hpp"

// Looks at sixteen bytes of text at a time. The text must be a part of a Bytes, since each function may read
// into its padding.
namespace tidegate {

using TextVector = signed char __attribute__((vector_size(16)));

/// A bit for each byte for which a comparison of vectors holds.
template <class Comparison>
[[gnu::always_inline]] inline unsigned bits_of(Comparison holds) {
#ifdef __SSE2__
  return static_cast<unsigned>(_mm_movemask_epi8(std::bit_cast<__m128i>(holds)));
#else
  const auto of_half = [&](std::size_t at) {
    const Word half = load<Word>(reinterpret_cast<const char*>(&holds) + at) & in_every_byte(0x80);
    return static_cast<unsigned>(half * 0x0002040810204081 >> 56U);
  };
  return of_half(0) | of_half(sizeof(Word)) << 8U;
#endif
}

/// The first byte from `at` on that `marks` sets a bit for. Without one before `end`, a place not before
/// that.
template <class Marks>
[[gnu::always_inline]] inline const char* find_marked(const char* at, const char* end, Marks marks) {
  do {
    if (const unsigned marked = bits_of(marks(load<TextVector>(at))); marked != 0)
      return at + static_cast<unsigned>(__builtin_ctz(marked));
    at += sizeof(TextVector);
  } while (at < end);
  return at;
}

/// Marks quotes, backslashes, control characters, and what is not ASCII, whose bytes are negative.
[[gnu::always_inline]] inline auto special_bytes(TextVector text) {
  return (text == '"') | (text == '\\') | (text < ' ');
}

[[gnu::always_inline]] inline const char* find_special(const char* at, const char* end) {
  return find_marked(at, end, [](TextVector text) { return special_bytes(text); });
}

/// Null if no digit is there.
[[gnu::always_inline]] inline const char* skip_digits(const char* at, const char* end) {
  const char* const past = find_marked(at, end, [](TextVector text) { return (text < '0') | (text > '9'); });
  return past == at ? nullptr : past;
}

/// The end of the JSON number that starts at `at`, or null. It may lie beyond `end`.
[[gnu::always_inline]] inline const char* skip_number(const char* at, const char* end) {
  at += *at == '-' ? 1 : 0;
  at = *at == '0' ? at + 1 : skip_digits(at, end);
  if (at != nullptr && *at == '.' && at < end) at = skip_digits(at + 1, end);
  if (at == nullptr || (*at | 0x20) != 'e' || at >= end) return at;
  return skip_digits(at + (at[1] == '+' || at[1] == '-' ? 2 : 1), end);
}

}  // namespace tidegate
