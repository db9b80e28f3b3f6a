#include "storage/aggregate/exact_sum.hpp"

#include "base/json_text.hpp"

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
  sum.add(Number{head_.high});
  sum.add(Number{head_.low});
  return sum;
}

void ExactSum::append_to(Bytes& out) const {
  double total = head_.high;
  const double lost = two_sum(total, head_.low);
  if (rest_ || std::abs(total) >= 0x1p53) return whole().append_to(out);
  const auto integer = static_cast<std::int64_t>(total);
  if (lost == 0 && static_cast<double>(integer) == total) return append_integer(out, integer);
  append_double(out, total);
}

void ExactSum::unpack(Unpacker& in) {
  Expansion saved;
  saved.unpack(in);
  spill(saved);
}

}  // namespace tidegate
