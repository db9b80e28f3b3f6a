#include <algorithm>
#include <array>

#include "base/text_cursor.hpp"
#include "base/time_text.hpp"

namespace tidegate {
namespace {

struct Unit {
  std::string_view name;
  Duration length;
};

constexpr std::array<Unit, 7> units = {{{"d", std::chrono::days{1}},
                                        {"h", std::chrono::hours{1}},
                                        {"m", std::chrono::minutes{1}},
                                        {"s", std::chrono::seconds{1}},
                                        {"ms", std::chrono::milliseconds{1}},
                                        {"us", std::chrono::microseconds{1}},
                                        {"ns", std::chrono::nanoseconds{1}}}};

/// Takes one term such as `1.5s` from the front of `text`. It must be a whole number of nanoseconds.
std::optional<__int128> take_term(std::string_view& text) {
  constexpr std::size_t max_digits = 23;  // Times the longest unit, these still fit in 128 bits.
  TextCursor in(text);
  const std::string_view whole = in.take_digits();
  const bool point = in.take('.');
  const std::string_view fraction = in.take_digits();
  if (whole.empty() || (point && fraction.empty()) || whole.size() + fraction.size() > max_digits) {
    return std::nullopt;
  }
  text.remove_prefix(whole.size() + (point ? 1 : 0) + fraction.size());
  const std::string_view name = text.substr(0, text.find_first_of("0123456789 "));
  text.remove_prefix(std::min(text.find_first_not_of(' ', name.size()), text.size()));
  const auto* unit = std::ranges::find(units, name == "µs" ? "us" : name, &Unit::name);
  if (unit == units.end()) return std::nullopt;

  __int128 digits = 0;
  __int128 divisor = 1;
  for (const char digit : whole) digits = digits * 10 + (digit - '0');
  for (const char digit : fraction) {
    digits = digits * 10 + (digit - '0');
    divisor *= 10;
  }
  digits *= unit->length.count();
  return digits % divisor == 0 ? std::optional(digits / divisor) : std::nullopt;
}

}  // namespace

std::optional<Duration> parse_duration(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  __int128 total = 0;
  do {
    const auto term = take_term(text);
    if (!term || (total += *term) >= forever.count()) return std::nullopt;
  } while (!text.empty());
  return Duration{static_cast<std::int64_t>(negative ? -total : total)};
}

std::string format_duration(Duration span) {
  if (span == forever) return "never";
  if (span == Duration::zero()) return "0s";
  std::string text = span < Duration::zero() ? "-" : "";
  Duration left = std::chrono::abs(std::max(span, -forever));
  for (const Unit& unit : units) {
    if (left >= unit.length) text.append(std::to_string(left / unit.length)).append(unit.name);
    left %= unit.length;
  }
  return text;
}

}  // namespace tidegate
