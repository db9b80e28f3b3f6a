#pragma once

#include <string_view>

#include "messages/field_reader.hpp"

namespace tidegate {

/// Calls `visit(name, value)` for each member of a valid JSON object, or of none if the text is empty.
/// Both are JSON text, so a name has its quotes.
template <class Visit>
void for_each_member(std::string_view object, Visit visit) {
  const auto take = [&] {
    object.remove_prefix(object.find_first_not_of(" \t\r\n,:", 0));
    const std::string_view value = object.substr(0, value_length(object));
    object.remove_prefix(value.size());
    return value;
  };
  if (object.empty()) return;
  object.remove_prefix(1);
  for (std::string_view name = take(); !name.empty(); name = take()) visit(name, take());
}

}  // namespace tidegate
