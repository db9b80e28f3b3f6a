#pragma once

#include <cstddef>

// With a million keys, waiting for memory costs more than anything that is done with a row.
namespace tidegate {

/// How many items a pass fetches ahead of itself.
inline constexpr std::size_t prefetch_distance = 8;

template <class Object>
void prefetch_object(const Object* object) {
  const auto* bytes = reinterpret_cast<const char*>(object);
  __builtin_prefetch(bytes);
  __builtin_prefetch(bytes + sizeof(Object) - 1);
}

}  // namespace tidegate
