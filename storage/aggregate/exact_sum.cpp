#include "storage/aggregate/exact_sum.hpp"

namespace tidegate {

void ExactSum::spill(Number number) {
  if (!rest_) rest_ = std::make_unique<Expansion>();
  rest_->add(number);
}

void ExactSum::spill(const Expansion& more) {
  if (!rest_) rest_ = std::make_unique<Expansion>();
  rest_->add(more);
}

void ExactSum::add_wide(WideInteger number) {
  // Three doubles hold its bits exactly.
  constexpr WideInteger part = WideInteger{1} << 43U;
  for (double scale = 1; number != 0; number /= part, scale *= static_cast<double>(part))
    spill({static_cast<double>(number % part) * scale});
}

Expansion ExactSum::whole() const {
  Expansion sum = rest_ ? *rest_ : Expansion{};
  sum.add(Number{high_});
  sum.add(Number{low_});
  return sum;
}

Value ExactSum::value(Bytes& spare) const {
  double total = high_;
  const double lost = two_sum(total, low_);
  if (rest_ || std::abs(total) >= 0x1p53) {
    spare.clear();
    whole().append_to(spare);
    return Value::of_json(spare.view());
  }
  const auto integer = static_cast<std::int64_t>(total);
  return lost == 0 && static_cast<double>(integer) == total ? Value::of_integer(integer)
                                                            : Value::of_real(total);
}

void ExactSum::unpack(Unpacker& in) {
  Expansion saved;
  saved.unpack(in);
  spill(saved);
}

}  // namespace tidegate
