#pragma once

#include <string_view>

#include "base/json_members.hpp"

namespace tidegate::debezium {

/// Calls `visit(name, value)`. Here a name comes without its quotes.
template <class Visit>
void for_each_member(std::string_view json, Visit visit) {
  tidegate::for_each_member(
      json, [&](std::string_view name, std::string_view value) { visit(scalar_text(name), value); });
}

/// Empty if the member is absent or null.
inline std::string_view member(std::string_view json, std::string_view wanted) {
  std::string_view found;
  for_each_member(json, [&](std::string_view name, std::string_view value) {
    if (name == wanted && value != "null") found = value;
  });
  return found;
}

}  // namespace tidegate::debezium
