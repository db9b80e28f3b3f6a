#pragma once

#include <algorithm>
#include <limits>
#include <memory>

#include "base/value.hpp"
#include "plan/plan.hpp"
#include "storage/aggregate/exact_sum.hpp"
#include "storage/aggregate/sortable.hpp"

namespace tidegate {

/// The count, sum and bounds of some values, in one cache line. They merge exactly, in any order.
struct Totals {
  /// Integer cells are smaller than this, so thousands of them can be summed without a check.
  static constexpr std::int64_t integer_limit = std::int64_t{1} << 47U;

  /// The values that a double cannot hold, and the bad ones.
  struct Others {
    std::int64_t count = 0;
    SortableBounds bounds;
  };

  void add(const Value& cell);
  void add_real(double number) {
    widen(1, number, number);
    rest.add(Number{number});
  }
  /// Adds `count` integers, by their sum and their bounds.
  [[gnu::always_inline]] void add_integers(std::int64_t count, std::int64_t sum, std::int64_t low,
                                           std::int64_t high) {
    widen(count, static_cast<double>(low), static_cast<double>(high));
    add_whole(sum);
  }
  void merge(const Totals& other) {
    widen(other.numbers, other.least, other.greatest);
    add_whole(other.whole);
    if (!other.rest.is_zero()) rest.add(other.rest);
    if (other.others) merge_others(*other.others);
  }
  void clear() { *this = Totals(); }

  /// As `Accumulator::finish`.
  Value finish(AggregateFunction function, Bytes& spare) const;
  /// The same where the result is a sum or a bound, and a small integer. Returns false for any other.
  [[gnu::always_inline]] bool finish_as_integer(AggregateFunction function, std::int64_t& result) const {
    if (function == AggregateFunction::sum) {
      result = whole;
      return rest.is_zero();
    }
    const double bound = function == AggregateFunction::min ? least : greatest;
    const bool is_bound = function == AggregateFunction::min || function == AggregateFunction::max;
    if (!is_bound || others || std::abs(bound) >= 0x1p53) return false;
    result = static_cast<std::int64_t>(bound);
    return static_cast<double>(result) == bound;
  }
  /// The same where it is the mean of everyday numbers.
  [[gnu::always_inline]] bool finish_as_real(AggregateFunction function, double& result) const {
    if (function != AggregateFunction::avg || others || numbers == 0 || !rest.rounded_with(whole, result))
      return false;
    result /= static_cast<double>(numbers);
    return true;
  }
  /// Whether its values are of several kinds, or one is bad.
  bool is_partial() const { return others && has_mixed_kinds(); }
  void pack(Packer& out) const;
  void unpack(Unpacker& in, std::int64_t rows);

  std::int64_t numbers = 0;
  std::int64_t whole = 0;  ///< The sum of the integers, which is far cheaper to keep than an ExactSum.
  double least = std::numeric_limits<double>::infinity();
  double greatest = -std::numeric_limits<double>::infinity();
  ExactSum rest;                   ///< The sum of all other numbers.
  std::unique_ptr<Others> others;  ///< Null until there is one.

 private:
  void widen(std::int64_t count, double low, double high) {
    numbers += count;
    least = std::min(least, low);
    greatest = std::max(greatest, high);
  }
  void add_whole(std::int64_t more) {
    std::int64_t sum = 0;
    if (__builtin_add_overflow(whole, more, &sum)) [[unlikely]]
      return rest.add_wide(more);
    whole = sum;
  }
  [[gnu::cold]] void merge_others(const Others& more);
  const SortableBounds::Range& range(SortableKind kind) const;
  bool has_mixed_kinds() const;
  ExactSum sum() const;
  Value bound(bool is_least, Bytes& spare) const;
};

}  // namespace tidegate
