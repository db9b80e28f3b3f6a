#include "formats/arrow/scalar_text.hpp"

#include <absl/time/civil_time.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <string>
#include <string_view>

namespace tidegate::scalars {
namespace {

template <class Real>
char* write_real(char* out, Real number) {
  if (!std::isfinite(number)) return nullptr;
  char* const end = std::to_chars(out, out + max_scalar_length, number).ptr;
  const bool is_whole = std::none_of(out, end, [](char byte) { return byte == '.' || byte == 'e'; });
  return is_whole ? copy_text(end, ".0") : end;
}

/// An integer of 256 bits, its lowest word first.
using Limbs = std::array<std::uint64_t, 4>;

char* write_limbs(char* out, Limbs limbs) {
  if ((limbs[0] >> 63U | limbs[1] | limbs[2] | limbs[3]) == 0)
    return write_whole(out, static_cast<std::int64_t>(limbs[0]));
  constexpr std::uint32_t eight_digits = 100'000'000;
  unsigned __int128 rest = 0;
  for (auto limb = limbs.rbegin(); limb != limbs.rend(); ++limb) {
    rest = rest << 64U | *limb;
    *limb = static_cast<std::uint64_t>(rest / eight_digits);
    rest %= eight_digits;
  }
  return store(write_limbs(out, limbs), digits_of(static_cast<std::uint32_t>(rest)));
}

}  // namespace

char* write_shortest(char* out, double number) {
  return write_real(out, number);
}

char* write_shortest(char* out, float number) {
  return write_real(out, number);
}

char* write_half(char* out, std::uint16_t bits) {
  const int exponent = bits >> 10U & 31;
  const int fraction = bits & 1023;
  if (exponent == 31) return nullptr;
  const double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  return write_shortest(out, static_cast<float>(bits >> 15U != 0 ? -size : size));
}

char* write_decimal(char* out, const char* bytes, std::size_t width, int scale) {
  const bool is_negative = static_cast<signed char>(bytes[width - 1]) < 0;
  Limbs limbs;
  limbs.fill(is_negative ? ~std::uint64_t{0} : 0);
  std::memcpy(limbs.data(), bytes, std::min(width, sizeof limbs));
  if (is_negative) {
    *out++ = '-';
    bool carries = true;
    for (std::uint64_t& limb : limbs) {
      limb = ~limb + (carries ? 1 : 0);
      carries = carries && limb == 0;
    }
  }
  std::array<char, max_scalar_length> spare;
  const std::string_view digits(spare.data(), write_limbs(spare.data(), limbs));
  if (scale <= 0) return std::fill_n(std::ranges::copy(digits, out).out, digits == "0" ? 0 : -scale, '0');
  const auto decimals = static_cast<std::size_t>(scale);
  const std::size_t whole = digits.size() - std::min(digits.size(), decimals);
  if (whole == 0) *out++ = '0';
  out = std::copy_n(digits.data(), whole, out);
  *out++ = '.';
  return std::ranges::copy(digits.substr(whole), std::fill_n(out, decimals - (digits.size() - whole), '0'))
      .out;
}

char* write_uuid(char* out, const char* bytes) {
  constexpr std::string_view hex = "0123456789abcdef";
  for (int at = 0; at < 16; ++at) {
    if (at == 4 || at == 6 || at == 8 || at == 10) *out++ = '-';
    const auto byte = static_cast<unsigned char>(bytes[at]);
    *out++ = hex[byte >> 4U];
    *out++ = hex[byte & 15U];
  }
  return out;
}

char* CalendarWriter::write_date(char* out, std::int64_t count) {
  return std::find(out, write_utc(out, count), 'T');
}

char* CalendarWriter::write_time_of_day(char* out, std::int64_t count) {
  char* const end = write_local(out, count);
  return std::copy(std::find(out, end, 'T') + 1, end, out);
}

char* CalendarWriter::write_far(char* out, std::int64_t count) const {
  const std::int64_t per_second = 1'000'000'000 / unit_nanos_;
  const std::int64_t rest = count % per_second;
  const absl::CivilSecond time = absl::CivilSecond() + (count / per_second - (rest < 0 ? 1 : 0));
  out = fmt::format_to(out, "{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", time.year(), time.month(), time.day(),
                       time.hour(), time.minute(), time.second());
  // The decimals are those of the same fraction in the first second of 1970.
  const std::string fraction = format_time({(rest < 0 ? rest + per_second : rest) * unit_nanos_});
  return copy_text(out, std::string_view(fraction).substr(std::string_view("1970-01-01T00:00:00").size()));
}

}  // namespace tidegate::scalars
