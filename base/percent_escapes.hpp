#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/parse_exactly.hpp"

namespace tidegate {

/// Decodes escapes such as `%2F`. A percent sign that starts none stands for itself.
inline std::string without_percent_escapes(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool may_be_escape = text[at] == '%' && at + 2 < text.size();
    const auto code = may_be_escape ? parse_exactly<std::uint8_t>(text.substr(at + 1, 2), 16) : std::nullopt;
    plain += code ? static_cast<char>(*code) : text[at];
    if (code) at += 2;
  }
  return plain;
}

}  // namespace tidegate
