#pragma once

#include <algorithm>

#include "runtime/outputs/disk.hpp"

namespace tidegate {

/// Cuts off a last line that a crash left unfinished.
inline void drop_torn_line(OutputFile& file) {
  const std::uint64_t count = std::min<std::uint64_t>(file.size(), std::uint64_t{1} << 20U);
  Bytes tail;
  if (count > 0) file.read_at(file.size() - count, count, tail);
  // A power loss can leave a hole, and what follows one does not count.
  const std::size_t whole = tail.view().substr(0, tail.view().find('\0')).rfind('\n') + 1;
  if (whole < count) file.truncate(file.size() - count + whole);
}

}  // namespace tidegate
