#pragma once

#include <cmath>
#include <memory>

#include "base/value.hpp"
#include "storage/aggregate/expansion.hpp"

namespace tidegate {

/// A sum with no rounding until it is read, so it cannot depend on the order or grouping of its terms.
/// Two doubles hold everyday sums exactly; whatever they would lose goes into an expansion.
class ExactSum {
 public:
  void add(Number number) {
    if (number.rest != 0 || std::abs(number.nearest) >= exact_digits_below) return spill(number);
    add_term(number.nearest);
  }
  void add_wide(WideInteger number);
  /// Whether nothing has been added, or all that was has cancelled out.
  bool is_zero() const { return high_ == 0 && low_ == 0 && !rest_; }

  void add(const ExactSum& other) {
    add_term(other.high_);
    if (other.low_ != 0) add_term(other.low_);
    if (other.rest_) spill(*other.rest_);
  }

  /// Gives the two doubles, and returns whether they are all of it.
  bool get_pair(double& high, double& low) const {
    high = high_;
    low = low_;
    return !rest_;
  }
  /// For a sum that is zero.
  void set_pair(double high, double low) {
    high_ = high;
    low_ = low;
  }
  /// Returns false unless the sum and an integer together fit two doubles.
  [[gnu::always_inline]] bool rounded_with(std::int64_t integer, double& result) const {
    double high = high_;
    double low = low_;
    const bool is_exact = two_sum(low, two_sum(high, static_cast<double>(integer))) == 0;
    result = high + low;
    return is_exact && !rest_ && integer > -(std::int64_t{1} << 53U) && integer < std::int64_t{1} << 53U;
  }

  /// The nearest double; infinite if the sum is out of range.
  double rounded() const { return rest_ ? whole().rounded() : high_ + low_; }
  /// A whole sum with all its digits, any other rounded.
  Value value(Bytes& spare) const;

  void pack(Packer& out) const { whole().pack(out); }
  void unpack(Unpacker& in);

 private:
  [[gnu::always_inline]] void add_term(double term) {
    const double lost = two_sum(high_, term);
    if (const double lost_again = two_sum(low_, lost); lost_again != 0) spill({lost_again});
  }
  [[gnu::cold]] void spill(Number number);
  [[gnu::cold]] void spill(const Expansion& more);
  Expansion whole() const;

  double high_ = 0;
  double low_ = 0;
  std::unique_ptr<Expansion> rest_;
};

}  // namespace tidegate
