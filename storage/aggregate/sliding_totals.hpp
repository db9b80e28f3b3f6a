#pragma once

#include <cstdint>

#include "storage/aggregate/totals.hpp"

namespace tidegate {

/// The Totals of a range of one key's rows, kept from one read to the next. A window that has moved a little
/// then costs the rows that have entered and left it. Sums are exact, so taking a row out leaves no trace.
/// A change that returns false has spoilt it.
struct SlidingTotals {
  /// Those that an aggregate reads. The others are put out of reach, so that no row that leaves is one.
  struct Bounds {
    bool least = false;
    bool greatest = false;
  };

  /// Those of no rows, at this one.
  static SlidingTotals empty_at(std::size_t row) {
    const auto place = static_cast<std::uint32_t>(row);
    return {.begin = place, .end = place, .least = infinity, .greatest = -infinity};
  }

  bool is_set() const { return begin <= end; }
  void unset() { begin = end + 1; }

  /// It is unset if the totals hold more than it can.
  void set(std::size_t first_row, std::size_t end_row, const Totals& totals, Bounds wanted) {
    *this = {static_cast<std::uint32_t>(first_row), static_cast<std::uint32_t>(end_row), totals.numbers,
             totals.whole,
             // NOLINTNEXTLINE(bugprone-narrowing-conversions): it takes minus infinity for out of range.
             wanted.least ? totals.least : -infinity, wanted.greatest ? totals.greatest : infinity};
    if (totals.others || !totals.rest.get_pair(high, low)) unset();
  }
  /// `totals` must be clear.
  [[gnu::always_inline]] void get(Totals& totals) const {
    totals.numbers = numbers;
    totals.whole = whole;
    totals.least = least;
    totals.greatest = greatest;
    totals.rest.set_pair(high, low);
  }

  /// `Sign` is 1 for a row that enters, and -1 for one that leaves.
  template <int Sign>
  [[gnu::always_inline]] bool change(std::int64_t integer) {
    return !__builtin_add_overflow(whole, Sign * integer, &whole) &&
           count<Sign>(static_cast<double>(integer));
  }
  template <int Sign>
  [[gnu::always_inline]] bool change(double real) {
    return std::abs(real) < exact_digits_below && two_sum(low, two_sum(high, Sign * real)) == 0 &&
           count<Sign>(real);
  }

  // These give what `Totals::finish` would for everyday numbers, and `bad` for any others.
  [[gnu::always_inline]] Value usual_sum() const {
    if (high == 0 && low == 0) return Value::of_integer(whole);
    // A whole sum is written with all its digits.
    const Value sum = rounded_sum();
    return sum.kind == ValueKind::real && has_fraction(sum.real()) ? sum : Value{ValueKind::bad};
  }
  [[gnu::always_inline]] Value usual_mean() const {
    if (numbers == 0) return {};
    const Value sum = rounded_sum();
    return {sum.kind, std::bit_cast<std::uint64_t>(sum.real() / static_cast<double>(numbers))};
  }
  [[gnu::always_inline]] Value usual_bound(double bound) const {
    if (numbers == 0) return {};
    if (std::abs(bound) >= 0x1p53) return {ValueKind::bad};
    return has_fraction(bound) ? Value::of_real(bound) : Value::of_integer(static_cast<std::int64_t>(bound));
  }

  std::uint32_t begin = 1;
  std::uint32_t end = 0;
  std::int64_t numbers = 0;
  std::int64_t whole = 0;
  double least = 0;
  double greatest = 0;
  double high = 0;
  double low = 0;

 private:
  static constexpr double infinity = std::numeric_limits<double>::infinity();

  static bool has_fraction(double number) {
    return std::abs(number) < 0x1p53 && static_cast<double>(static_cast<std::int64_t>(number)) != number;
  }
  [[gnu::always_inline]] Value rounded_sum() const {
    ExactSum rest;
    rest.set_pair(high, low);
    double sum = 0;
    return rest.rounded_with(whole, sum) ? Value::of_real(sum) : Value{ValueKind::bad};
  }

  template <int Sign>
  [[gnu::always_inline]] bool count(double number) {
    numbers += Sign;
    if (Sign < 0) return number > least && number < greatest;
    least = std::min(least, number);
    greatest = std::max(greatest, number);
    return true;
  }
};

}  // namespace tidegate
