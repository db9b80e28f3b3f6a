#pragma once

#include <string_view>

// Published values have no status, so partial ones say so in a last member of their own.
namespace tidegate {

/// Takes the place of the object's closing brace.
inline constexpr std::string_view partial_mark = R"(,"$partial":true})";

}  // namespace tidegate
