#pragma once

#include <cstdint>

namespace tidegate {

/// Counts one more event, and returns whether to log it. The first ten are logged, and then each power of
/// ten.
inline bool is_worth_logging(std::uint64_t& count) {
  constexpr std::uint64_t first_few = 10;
  std::uint64_t rest = ++count;
  while (rest % 10 == 0) rest /= 10;
  return count <= first_few || rest == 1;
}

}  // namespace tidegate
