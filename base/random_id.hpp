#pragma once

#include <cstdint>
#include <random>

namespace tidegate {

/// A number that no other state, run or cluster has. It is never 0, which stands for "none".
inline std::uint64_t random_id() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>(1)(device);
}

}  // namespace tidegate
