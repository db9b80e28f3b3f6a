#include "base/number.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>

#include "base/json_text.hpp"

namespace tidegate {

std::optional<Number> Number::parse(std::string_view json) {
  const char* const end = json.data() + json.size();
  const bool negative = json.front() == '-';
  std::uint64_t magnitude = 0;
  const auto whole = std::from_chars(json.data() + (negative ? 1 : 0), end, magnitude);
  if (whole.ec == std::errc{} && whole.ptr == end) {
    const auto nearest = static_cast<double>(magnitude);
    const auto rest = nearest < 0x1p53 ? 0 : WideInteger{magnitude} - static_cast<WideInteger>(nearest);
    return Number{negative ? -nearest : nearest, static_cast<std::int16_t>(negative ? -rest : rest)};
  }
  double value = 0;
  // from_chars reports underflow and overflow alike, and only overflow is an error here.
  if (std::from_chars(json.data(), end, value).ec != std::errc{}) {
    value = std::strtod(std::string(json).c_str(), nullptr);
  }
  if (!std::isfinite(value)) return std::nullopt;
  return Number{value, 0};
}

void append_wide_integer(Bytes& out, WideInteger number) {
  if (const auto narrow = static_cast<std::int64_t>(number); narrow == number) {
    append_integer(out, narrow);
  } else {
    out.append(fmt::format("{}", number));
  }
}

void append_number(Bytes& out, Number number) {
  if (std::abs(number.nearest) < 0x1p53) {
    const auto integer = static_cast<std::int64_t>(number.nearest);
    if (static_cast<double>(integer) == number.nearest) return append_integer(out, integer);
  }
  if (std::abs(number.nearest) < exact_digits_below && std::trunc(number.nearest) == number.nearest) {
    append_wide_integer(out, static_cast<WideInteger>(number.nearest) + number.rest);
  } else {
    append_double(out, number.nearest);
  }
}

}  // namespace tidegate
