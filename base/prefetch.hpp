#pragma once

#include <cstddef>
#include <span>

// With a million keys, waiting for memory costs more than anything that is done with a row.
namespace tidegate {

inline constexpr std::size_t cache_line = 64;

/// How many items a pass fetches ahead of itself.
inline constexpr std::size_t prefetch_distance = 8;

template <class Object>
void prefetch_object(const Object* object) {
  const auto* bytes = reinterpret_cast<const char*>(object);
  __builtin_prefetch(bytes);
  __builtin_prefetch(bytes + sizeof(Object) - 1);
}

template <class Object>
void prefetch_all(std::span<const Object> objects) {
  const auto bytes = std::as_bytes(objects);
  for (std::size_t at = 0; at < bytes.size(); at += cache_line) __builtin_prefetch(&bytes[at]);
}

}  // namespace tidegate
