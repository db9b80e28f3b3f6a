#include "storage/aggregate/moments.hpp"

#include <cmath>
#include <limits>

#include "base/failure.hpp"
#include "storage/aggregate/sortable.hpp"

namespace tidegate {
namespace {

LongSum::Magnitude magnitude_of(WideInteger integer) {
  const auto bits = static_cast<LongSum::Magnitude>(integer);
  return integer < 0 ? -bits : bits;
}

Value finite_or_null(double number) {
  return std::isfinite(number) ? Value::of_real(number) : Value{};
}

}  // namespace

void Moments::add(const Value& cell) {
  if (cell.kind == ValueKind::integer) {
    add_scaled(cell.integer(), 0);
  } else if (cell.kind == ValueKind::real) {
    constexpr int bits = std::numeric_limits<double>::digits;
    int exponent = 0;
    const double fraction = std::frexp(cell.real(), &exponent);
    add_scaled(static_cast<std::int64_t>(fraction * 0x1p53), exponent - bits);
  } else if (cell.kind == ValueKind::sortable && kind_of_sortable(cell.text) == SortableKind::wide_integer) {
    add_wide(integer_of_sortable(cell.text));
  }
}

void Moments::add_scaled(std::int64_t integer, int exponent) {
  ++count_;
  const LongSum::Magnitude magnitude = magnitude_of(integer);
  sum_.add(magnitude, exponent, integer < 0);
  squares_.add(magnitude * magnitude, 2 * exponent, false);
}

void Moments::add_wide(WideInteger integer) {
  ++count_;
  LongSum term;
  term.add(magnitude_of(integer), 0, integer < 0);
  sum_.add(term);
  squares_.add_product(term, term);
}

void Moments::merge(const Moments& other) {
  count_ += other.count_;
  sum_.add(other.sum_);
  squares_.add(other.squares_);
}

void Moments::clear() {
  count_ = 0;
  sum_.clear();
  squares_.clear();
}

/// The square of the sum less the count times the sum of squares is found exactly, and only then rounded.
LongSum::Rounded Moments::scaled_variance() const {
  LongSum minus_count;
  minus_count.add(magnitude_of(count_), 0, true);
  LongSum difference;
  difference.add_product(sum_, sum_);
  difference.add_product(minus_count, squares_);
  LongSum::Rounded result = difference.rounded();
  result.fraction /= static_cast<double>(count_) * static_cast<double>(count_ - 1);
  return result;
}

Value Moments::variance() const {
  if (count_ < 2) return {};
  const auto [fraction, exponent] = scaled_variance();
  return finite_or_null(std::ldexp(fraction, exponent));
}

Value Moments::stddev() const {
  if (count_ < 2) return {};
  const auto [fraction, exponent] = scaled_variance();
  return finite_or_null(std::ldexp(std::sqrt(fraction), exponent / 2));
}

void Moments::pack(Packer& out) const {
  out.integer(count_);
  sum_.pack(out);
  squares_.pack(out);
}

void Moments::unpack(Unpacker& in, std::int64_t rows) {
  clear();
  count_ = in.integer();
  if (count_ < 0 || count_ > rows)
    throw Failure("the state is damaged: folded rows have an impossible count");
  sum_.unpack(in);
  squares_.unpack(in);
}

}  // namespace tidegate
