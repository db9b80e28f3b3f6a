#pragma once

#include <string_view>

namespace tidegate {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

bool is_utf8(std::string_view text);
/// Whether `text` has what looks like a multi-byte UTF-8 sequence, as text in other encodings seldom does.
bool has_utf8_sequence(std::string_view text);

}  // namespace tidegate
