#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace tidegate {

/// The JSON text at a dotted path in valid JSON, found as a FieldReader would. Empty if there is none.
std::string_view member_at(std::string_view json, std::string_view path);

/// Calls `visit(path, value)` for each member of a valid JSON object, and for those of the objects in it.
void for_each_path(std::string_view object,
                   const std::function<void(const std::string&, std::string_view)>& visit,
                   const std::string& prefix = "");

}  // namespace tidegate
