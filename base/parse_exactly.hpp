#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace tidegate {

/// The number that all of `text` spells, as std::from_chars reads it: with no space and no plus sign. Nothing
/// if there is more to the text, or if the number does not fit. An integer may be given a `base`.
template <class Numeric, class... Base>
std::optional<Numeric> parse_exactly(std::string_view text, Base... base) {
  const char* const end = text.data() + text.size();
  Numeric number{};
  const auto [stop, error] = std::from_chars(text.data(), end, number, base...);
  return error == std::errc{} && stop == end ? std::optional(number) : std::nullopt;
}

}  // namespace tidegate
