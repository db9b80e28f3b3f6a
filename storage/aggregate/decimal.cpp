#include "storage/aggregate/decimal.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "base/field_reader.hpp"
#include "base/trim.hpp"

namespace tidegate {
namespace {

bool skip_one_of(std::string_view& text, std::string_view letters) {
  const bool found = !text.empty() && letters.find(text.front()) != std::string_view::npos;
  if (found) text.remove_prefix(1);
  return found;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

}  // namespace

std::string_view decimal_text(std::string_view json) {
  if (!json.starts_with('"')) return scalar_text(json);
  const std::string_view text = trimmed(scalar_text(json), " ");
  std::string_view rest = text;
  skip_one_of(rest, "+-");
  std::size_t digits = take_digits(rest).size();
  if (skip_one_of(rest, ".")) digits += take_digits(rest).size();
  if (skip_one_of(rest, "eE")) {
    skip_one_of(rest, "+-");
    if (take_digits(rest).empty()) return {};
  }
  if (digits == 0 || !rest.empty()) return {};
  return text.substr(text.starts_with('+') ? 1 : 0);
}

std::optional<WideInteger> parse_wide_integer(std::string_view digits) {
  constexpr std::size_t max_digits = 38;
  const bool negative = skip_one_of(digits, "-");
  digits.remove_prefix(std::min(digits.size(), digits.find_first_not_of('0')));
  const std::string_view whole = take_digits(digits);
  const bool has_point = skip_one_of(digits, ".");
  if (whole.size() > max_digits || digits.find_first_not_of('0') != std::string_view::npos)
    return std::nullopt;
  WideInteger magnitude = 0;
  for (const char digit : whole) magnitude = magnitude * 10 + (digit - '0');
  // `Number::parse` takes a number with a point for a double.
  const WideInteger exact = has_point ? WideInteger{1} << 53U : std::numeric_limits<std::uint64_t>::max();
  if (magnitude <= exact) return std::nullopt;
  return negative ? -magnitude : magnitude;
}

}  // namespace tidegate
