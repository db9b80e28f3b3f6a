#pragma once

#include <algorithm>
#include <string_view>

namespace tidegate {

/// `text` without any of `bytes` at either end. Every JSONL line passes here, and `find_first_not_of` would
/// call memchr for each byte that it tests.
[[gnu::always_inline]] inline std::string_view trimmed(std::string_view text, std::string_view bytes) {
  const auto is_trimmed = [bytes](char byte) {
    bool found = false;
    for (const char one : bytes) found = found || one == byte;
    return found;
  };
  while (!text.empty() && is_trimmed(text.back())) text.remove_suffix(1);
  while (!text.empty() && is_trimmed(text.front())) text.remove_prefix(1);
  return text;
}

/// Takes the first line off `lines`, and returns it with its line end.
inline std::string_view take_line(std::string_view& lines) {
  const std::string_view line = lines.substr(0, std::min(lines.find('\n'), lines.size() - 1) + 1);
  lines.remove_prefix(line.size());
  return line;
}

}  // namespace tidegate
