#include "storage/aggregate/expansion.hpp"

#include <cmath>

#include "base/failure.hpp"
#include "base/json_text.hpp"

namespace tidegate {
namespace {

constexpr double huge_from = 0x1p900;
constexpr double huge_scale = 0x1p200;

}  // namespace

void Expansion::grow(Parts& parts, double term) {
  std::size_t kept = 0;
  for (const double part : parts) {
    if (const double lost = two_sum(term, part); lost != 0) parts[kept++] = lost;
  }
  parts.resize(kept);
  if (term != 0) parts.push_back(term);
}

double Expansion::round(const Parts& parts) {
  double total = 0;
  for (std::size_t left = parts.size(); left > 0; --left) {
    const double sum = total + parts[left - 1];
    const double lost = parts[left - 1] - (sum - total);
    total = sum;
    if (lost == 0) continue;
    // If `lost` is exactly half a step, the smaller parts break the tie.
    const bool leans_further = left > 1 && (lost < 0) == (parts[left - 2] < 0);
    const double neighbour = total + 2 * lost;
    return leans_further && neighbour - total == 2 * lost ? neighbour : total;
  }
  return total;
}

void Expansion::add(double term) {
  if (std::abs(term) < huge_from) {
    grow(parts_, term);
  } else {
    grow(huge_, term / huge_scale);
  }
}

void Expansion::add(const Expansion& other) {
  for (const double part : other.parts_) grow(parts_, part);
  for (const double part : other.huge_) grow(huge_, part);
}

double Expansion::rounded() const {
  if (huge_.empty()) return round(parts_);
  if (const double scaled = round(huge_) * huge_scale; std::isinf(scaled)) return scaled;
  Parts all = parts_;
  for (const double part : huge_) grow(all, part * huge_scale);
  return round(all);
}

void Expansion::append_to(Bytes& out) const {
  const double total = rounded();
  // The smallest part holds the sum's lowest bit.
  const bool whole = parts_.empty() || std::trunc(parts_.front()) == parts_.front();
  constexpr double past_38_digits = 1.5e38;
  if (!huge_.empty() || !(std::abs(total) < past_38_digits)) return append_double(out, total);
  // A sum that rounds to a whole number is spelt as that number, or it would be published as a change.
  if (!whole && std::trunc(total) == total) return append_wide_integer(out, static_cast<WideInteger>(total));
  if (!whole) return append_double(out, total);
  // The parts may be far larger than their sum, so it is taken out of them a double at a time.
  WideInteger exact = 0;
  for (Parts rest = parts_; !rest.empty();) {
    const double next = round(rest);
    exact += static_cast<WideInteger>(next);
    grow(rest, -next);
  }
  append_wide_integer(out, exact);
}

void Expansion::pack(Packer& out) const {
  for (const Parts* parts : {&parts_, &huge_}) {
    out.count(parts->size());
    for (const double part : *parts) out.real(part);
  }
}

void Expansion::unpack(Unpacker& in) {
  for (Parts* parts : {&parts_, &huge_}) {
    for (auto left = in.count(); left > 0; --left) {
      const double part = in.real();
      // No count of terms reaches this, and parts below it cannot overflow.
      constexpr double beyond_any_part = huge_from * 0x1p70;
      if (std::isnan(part) || std::abs(part) >= beyond_any_part)
        throw Failure("the state is damaged: a sum is out of range");
      grow(*parts, part);
    }
  }
}

}  // namespace tidegate
