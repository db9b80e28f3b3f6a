#pragma once

#include <cstdint>
#include <initializer_list>

#include "base/keys.hpp"
#include "base/time.hpp"

namespace tidegate {

/// Random numbers by hashing a counter. The standard distributions differ between libraries, and a seed
/// must mean the same everywhere. For that, draw at most once among a call's arguments.
class Random {
 public:
  /// Streams of one seed are independent, so that one statement's draws do not shift another's.
  Random(std::uint64_t seed, std::string_view purpose, std::uint64_t index = 0)
      : key_(XXH3_64bits_withSeed(purpose.data(), purpose.size(), seed)), counter_(index << 40U) {}

  std::uint64_t next() {
    ++counter_;
    return XXH3_64bits_withSeed(&counter_, sizeof counter_, key_);
  }
  std::uint64_t below(std::uint64_t bound) { return next() % bound; }
  /// Between 0 and 1, and never either.
  double fraction() { return (static_cast<double>(next() >> 12U) + 0.5) * 0x1p-52; }
  bool chance(double share) { return fraction() < share; }
  Duration up_to(Duration most) { return Duration{below(static_cast<std::uint64_t>(most.count()) + 1)}; }

  template <class Value>
  Value pick(std::initializer_list<Value> choices) {
    return choices.begin()[below(choices.size())];
  }

 private:
  std::uint64_t key_;
  std::uint64_t counter_;
};

}  // namespace tidegate
