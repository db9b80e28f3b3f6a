#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>

#include "base/number.hpp"
#include "base/pack.hpp"

namespace tidegate {

/// An exact sum of integers times powers of two, as a fixed-point number that is as long as its terms need
/// (Kulisch's long accumulator). Unlike an Expansion, it holds the square of any double.
class LongSum {
 public:
  __extension__ using Magnitude = unsigned __int128;

  /// `fraction` times two to the `exponent`, which is even.
  struct Rounded {
    double fraction = 0;
    int exponent = 0;
  };

  /// Adds `magnitude` times two to the `exponent`.
  void add(Magnitude magnitude, int exponent, bool is_negative);
  void add(const LongSum& other);
  void add_product(LongSum left, LongSum right);
  void clear() { digits_.clear(); }
  /// Its absolute value. Equal sums give equal results.
  Rounded rounded() const;

  void pack(Packer& out) const;
  /// Adds what `pack` wrote. Throws a Failure unless the bytes are sound.
  void unpack(Unpacker& in);

 private:
  static constexpr int digit_bits = 64;

  /// Makes room for `count` digits from this place on, and returns the first.
  WideInteger* digits_at(int place, std::size_t count);
  /// Leaves the absolute value, with each digit below the base and the last not 0. Returns whether the sum
  /// was negative.
  bool normalize();
  void carry();
  void negate();

  /// In base 2^64, the least first. Each has room for 2^63 terms, so carries wait until the sum is read.
  absl::InlinedVector<WideInteger, 4> digits_;
  int lowest_ = 0;  ///< The power of the base that the first digit counts.
};

}  // namespace tidegate
