#pragma once

namespace tidegate {

/// Fetches the memory that a batch will fill next. A chunk fills more batches at once than the processor
/// can follow by itself.
inline void prefetch_room(const void* end) {
  __builtin_prefetch(static_cast<const char*>(end) + 128, 1);
  __builtin_prefetch(static_cast<const char*>(end) + 192, 1);
}

}  // namespace tidegate
