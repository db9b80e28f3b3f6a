#pragma once

#include <bit>
#include <cstdint>

namespace tidegate {

/// Fetches the memory that a batch will fill next. A chunk fills more batches at once than the processor
/// can follow by itself. `end` may be null, so this adds to a number.
inline void prefetch_room(const void* end) {
  const auto address = std::bit_cast<std::uintptr_t>(end);
  __builtin_prefetch(std::bit_cast<const void*>(address + 128), 1);
  __builtin_prefetch(std::bit_cast<const void*>(address + 192), 1);
}

}  // namespace tidegate
