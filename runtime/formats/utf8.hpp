#pragma once

#include <string_view>

namespace tidegate {

bool is_utf8(std::string_view text);

}  // namespace tidegate
