#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

// Counts, formatted for messages to users.
namespace tidegate {

/// Such as 1,234,567.
inline std::string with_commas(std::uint64_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

/// Such as `1 seed` or `1000 seeds`.
inline std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// Such as `1 record` or `1,000 records`.
inline std::string counted_with_commas(std::uint64_t count, std::string_view noun) {
  return count == 1 ? counted(count, noun) : fmt::format("{} {}s", with_commas(count), noun);
}

}  // namespace tidegate
