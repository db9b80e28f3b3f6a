#pragma once

#include <string_view>

namespace tidegate {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

bool is_utf8(std::string_view text);
/// Whether a part of it looks like a UTF-8 letter of several bytes, as text in other encodings seldom does.
bool has_utf8_sequence(std::string_view text);

}  // namespace tidegate
