#include "formats/debezium_decimal.hpp"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <string>
#include <vector>

namespace tidegate::debezium {
namespace {

/// The work grows with the square of the width. PostgreSQL's widest number takes 61,240 bytes.
constexpr std::size_t max_bytes = std::size_t{64} << 10U;
/// Beyond this an exponent is written, so that a short input cannot make a huge output.
constexpr std::int64_t max_zeros = 64;

void negate(std::string& bytes) {
  unsigned carry = 1;
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte) {
    carry += static_cast<unsigned char>(~static_cast<unsigned char>(*byte));
    *byte = static_cast<char>(carry & 0xFFU);
    carry >>= 8U;
  }
}

std::string digits_of(std::string_view magnitude) {
  constexpr std::uint64_t limb_base = 10'000'000'000'000'000;
  constexpr std::size_t limb_digits = 16;
  std::vector<std::uint64_t> limbs{0};  // The least significant first.
  for (const char byte : magnitude) {
    std::uint64_t carry = static_cast<unsigned char>(byte);
    for (std::uint64_t& limb : limbs) {
      carry += limb << 8U;
      limb = carry % limb_base;
      carry /= limb_base;
    }
    if (carry != 0) limbs.push_back(carry);
  }
  std::string digits = std::to_string(limbs.back());
  for (auto limb = limbs.rbegin() + 1; limb != limbs.rend(); ++limb) {
    const std::string part = std::to_string(*limb);
    digits.append(limb_digits - part.size(), '0').append(part);
  }
  return digits;
}

void place_point(std::string& digits, std::int64_t scale) {
  const std::int64_t whole_digits = static_cast<std::int64_t>(digits.size()) - scale;
  if (-scale > max_zeros || -whole_digits > max_zeros) {
    digits.append("e").append(std::to_string(-scale));
  } else if (scale > 0) {
    digits.insert(0, static_cast<std::size_t>(std::max<std::int64_t>(0, 1 - whole_digits)), '0');
    digits.insert(digits.size() - static_cast<std::size_t>(scale), 1, '.');
  } else if (digits != "0") {
    digits.append(static_cast<std::size_t>(-scale), '0');
  }
}

}  // namespace

bool append_decimal(Bytes& out, std::string_view base64, std::int32_t scale) {
  std::string bytes;
  // Abseil also takes a dot for padding and needs none, which would let some plain numbers through.
  if (base64.size() % 4 != 0 || base64.find('.') != std::string_view::npos) return false;
  if (!absl::Base64Unescape({base64.data(), base64.size()}, &bytes)) return false;
  if (bytes.empty() || bytes.size() > max_bytes) return false;
  append_unscaled(out, std::move(bytes), scale);
  return true;
}

void append_unscaled(Bytes& out, std::string bytes, std::int32_t scale) {
  if (static_cast<unsigned char>(bytes.front()) >= 0x80U) {
    negate(bytes);
    out.append('-');
  }
  std::string digits = digits_of(bytes);
  place_point(digits, scale);
  out.append(digits);
}

}  // namespace tidegate::debezium
