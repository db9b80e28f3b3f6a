#include "base/byte_size.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <charconv>
#include <cmath>

namespace tidegate {

std::optional<std::uint64_t> parse_byte_size(std::string_view text) {
  double number = 0;
  const auto [end, fault] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (fault != std::errc()) return std::nullopt;
  std::string unit = absl::AsciiStrToLower(std::string(end, text.data() + text.size()));
  absl::StripLeadingAsciiWhitespace(&unit);
  if (unit.ends_with('b')) unit.pop_back();
  if (!unit.empty()) {
    const std::size_t power = std::string_view("kmgt").find(unit.front());
    if (power == std::string_view::npos || (unit.size() > 1 && unit.substr(1) != "i")) return std::nullopt;
    number *= std::pow(unit.size() > 1 ? 1024.0 : 1000.0, static_cast<double>(power + 1));
  }
  constexpr double most = 1e18;
  if (number >= 1 && number <= most) return static_cast<std::uint64_t>(number);
  return std::nullopt;
}

std::string format_megabytes(std::uint64_t bytes) {
  constexpr std::uint64_t megabyte = 1'000'000;
  return fmt::format("{}MB", (bytes + megabyte - 1) / megabyte);
}

}  // namespace tidegate
