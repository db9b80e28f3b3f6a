#pragma once

#include <absl/container/inlined_vector.h>

#include "base/number.hpp"
#include "base/pack.hpp"

namespace tidegate {

/// Adds `term` to `sum`, and returns exactly what rounding took (Knuth's two-sum).
inline double two_sum(double& sum, double term) {
  const double before = sum;
  sum += term;
  const double term_share = sum - before;
  return (before - (sum - term_share)) + (term - term_share);
}

/// Any sum of doubles exactly, as doubles that do not overlap (Shewchuk's expansions).
class Expansion {
 public:
  void add(Number number) {
    add(number.nearest);
    if (number.rest != 0) add(static_cast<double>(number.rest));
  }
  void add(const Expansion& other);

  /// The nearest double; infinite if the sum is out of range.
  double rounded() const;
  /// A whole sum with all its digits, any other rounded.
  void append_to(Bytes& out) const;

  void pack(Packer& out) const;
  void unpack(Unpacker& in);

 private:
  using Parts = absl::InlinedVector<double, 3>;
  void add(double term);
  static void grow(Parts& parts, double term);
  static double round(const Parts& parts);

  Parts parts_;  ///< By growing magnitude.
  Parts huge_;   ///< Terms near the end of the range, scaled down so that no step overflows.
};

}  // namespace tidegate
