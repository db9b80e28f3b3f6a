#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tidegate {

/// The JSON number for one as people write it, such as `1.234,5` or `1 234.5`, given its decimal mark.
/// Nothing if it is none under that mark.
std::optional<std::string> read_spelled_number(std::string_view text, char decimal);

/// Whether it has a minus sign (U+2212) or a no-break space, and otherwise only digits and a number's marks.
bool looks_like_typeset_number(std::string_view text);

}  // namespace tidegate
