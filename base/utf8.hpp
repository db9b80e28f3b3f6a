#pragma once

#include <string_view>

namespace tidegate {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

bool is_utf8(std::string_view text);

}  // namespace tidegate
