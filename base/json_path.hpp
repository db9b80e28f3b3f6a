#pragma once

#include <string_view>

namespace tidegate {

/// The JSON text at a dotted path in valid JSON, found as a FieldReader would. Empty if there is none.
std::string_view member_at(std::string_view json, std::string_view path);

}  // namespace tidegate
