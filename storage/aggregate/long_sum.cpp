#include "storage/aggregate/long_sum.hpp"

#include <algorithm>

#include "base/failure.hpp"

namespace tidegate {

WideInteger* LongSum::digits_at(int place, std::size_t count) {
  if (digits_.empty()) lowest_ = place;
  if (place < lowest_) {
    digits_.insert(digits_.begin(), static_cast<std::size_t>(lowest_ - place), WideInteger{0});
    lowest_ = place;
  }
  const auto index = static_cast<std::size_t>(place - lowest_);
  if (digits_.size() < index + count) digits_.resize(index + count);
  return digits_.data() + index;
}

void LongSum::add(Magnitude magnitude, int exponent, bool is_negative) {
  if (magnitude == 0) return;
  const int shift = exponent & (digit_bits - 1);
  const auto low = static_cast<std::uint64_t>(magnitude << shift);
  const Magnitude rest = magnitude >> (digit_bits - shift);
  const auto high = static_cast<std::uint64_t>(rest >> digit_bits);
  WideInteger* const digits = digits_at((exponent - shift) / digit_bits, high == 0 ? 2 : 3);
  const WideInteger sign = is_negative ? -1 : 1;
  digits[0] += sign * low;
  digits[1] += sign * static_cast<std::uint64_t>(rest);
  if (high != 0) digits[2] += sign * high;
}

void LongSum::add(const LongSum& other) {
  if (other.digits_.empty()) return;
  WideInteger* to = digits_at(other.lowest_, other.digits_.size());
  for (const WideInteger digit : other.digits_) *to++ += digit;
}

void LongSum::add_product(LongSum left, LongSum right) {
  const bool is_negative = left.normalize() != right.normalize();
  int left_place = left.lowest_;
  for (const WideInteger one : left.digits_) {
    int place = left_place++ + right.lowest_;
    for (const WideInteger other : right.digits_)
      add(static_cast<Magnitude>(one) * static_cast<Magnitude>(other), digit_bits * place++, is_negative);
  }
}

void LongSum::negate() {
  for (WideInteger& digit : digits_) digit = -digit;
}

/// Afterwards only the last digit can be negative.
void LongSum::carry() {
  WideInteger carried = 0;
  for (WideInteger& digit : digits_) {
    carried += digit;
    digit = static_cast<std::uint64_t>(carried);
    carried >>= digit_bits;
  }
  if (carried != 0) digits_.push_back(carried);
}

bool LongSum::normalize() {
  carry();
  const bool is_negative = !digits_.empty() && digits_.back() < 0;
  if (is_negative) {
    negate();
    carry();
  }
  while (!digits_.empty() && digits_.back() == 0) digits_.pop_back();
  return is_negative;
}

LongSum::Rounded LongSum::rounded() const {
  LongSum sum = *this;
  sum.normalize();
  const std::size_t size = sum.digits_.size();
  if (size == 0) return {};
  // The two greatest digits have more bits than a double keeps.
  const Magnitude top = static_cast<Magnitude>(sum.digits_.back()) << digit_bits |
                        static_cast<Magnitude>(size > 1 ? sum.digits_[size - 2] : 0);
  return {static_cast<double>(top), digit_bits * (sum.lowest_ + static_cast<int>(size) - 2)};
}

void LongSum::pack(Packer& out) const {
  LongSum sum = *this;
  out.flag(sum.normalize()).integer(sum.lowest_).count(sum.digits_.size());
  for (const WideInteger digit : sum.digits_) out.count(static_cast<std::uint64_t>(digit));
}

void LongSum::unpack(Unpacker& in) {
  const bool is_negative = in.flag();
  std::int64_t place = in.integer();
  for (auto left = in.count(); left > 0; --left, ++place) {
    // No sum of squares of doubles reaches this.
    constexpr std::int64_t farthest = 40;
    if (place < -farthest || place > farthest) throw Failure("the state is damaged: a sum is out of range");
    add(in.count(), digit_bits * static_cast<int>(place), is_negative);
  }
}

}  // namespace tidegate
