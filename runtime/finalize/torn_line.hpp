#pragma once

#include <algorithm>

#include "connectors/output/disk.hpp"

namespace tidegate {

/// Returns the text up to the end of its last whole line. A power loss can leave a hole of zero bytes, and
/// what follows a hole does not count.
inline std::string_view whole_lines(std::string_view text) {
  return text.substr(0, text.substr(0, text.find('\0')).rfind('\n') + 1);
}

/// Cuts off a last line that a crash left unfinished.
inline void drop_torn_line(OutputFile& file) {
  const std::uint64_t count = std::min<std::uint64_t>(file.size(), std::uint64_t{1} << 20U);
  Bytes tail;
  if (count > 0) file.read_at(file.size() - count, count, tail);
  const std::size_t whole = whole_lines(tail.view()).size();
  if (whole < count) file.truncate(file.size() - count + whole);
}

}  // namespace tidegate
