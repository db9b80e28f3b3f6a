#pragma once

#include <cstddef>
#include <span>

// With a million keys, waiting for memory costs more than anything that is done with a row.
namespace tidegate {

inline constexpr std::size_t cache_line = 64;

/// How many items a pass fetches ahead of itself.
inline constexpr std::size_t prefetch_distance = 8;

inline void prefetch_line(const void* address) {
  __builtin_prefetch(address);
  // GCC takes a function that only prefetches for one without effect, and drops the calls to it.
  asm volatile("");
}

template <class Object>
void prefetch_object(const Object* object) {
  const auto* bytes = reinterpret_cast<const char*>(object);
  prefetch_line(bytes);
  prefetch_line(bytes + sizeof(Object) - 1);
}

inline void prefetch_bytes(const void* begin, std::size_t count) {
  for (std::size_t at = 0; at < count; at += cache_line) prefetch_line(static_cast<const char*>(begin) + at);
}

template <std::size_t Count>
[[gnu::always_inline]] inline void prefetch_lines(const char* begin) {
  prefetch_line(begin);
  if constexpr (Count > 1) prefetch_lines<Count - 1>(begin + cache_line);
}

/// For arrays that another actor has made. Fetching them at once costs far less than missing each line.
template <class... Arrays>
void prefetch_all(const Arrays&... arrays) {
  (prefetch_bytes(arrays.data(), arrays.size() * sizeof *arrays.data()), ...);
}

}  // namespace tidegate
