#pragma once

#include <optional>
#include <string_view>

#include "base/number.hpp"

namespace tidegate {

/// The digits of a JSON number, or of a JSON string that is a decimal number, such as `"12.50"` or `"+007"`,
/// in a form that `Number::parse` reads. Empty for any other value.
std::string_view decimal_text(std::string_view json);

/// The value of such digits if it is an integer of up to 38 digits that a Number cannot hold exactly.
std::optional<WideInteger> parse_wide_integer(std::string_view digits);

}  // namespace tidegate
