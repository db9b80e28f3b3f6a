#pragma once

#include <string_view>

#include "base/field_reader.hpp"

// Iterates over JSON that a FieldReader has validated. Values are views of that text, so numbers keep every
// digit.
namespace tidegate {

/// Removes the next name or value from `rest`, which is the inside of an object or array, and returns it.
/// Returns an empty view at the end.
inline std::string_view take_value(std::string_view& rest) {
  while (!rest.empty() &&
         (rest.front() == ',' || rest.front() == ':' || static_cast<unsigned char>(rest.front()) <= ' ')) {
    rest.remove_prefix(1);
  }
  const std::string_view value = rest.substr(0, value_length(rest));
  rest.remove_prefix(value.size());
  return value;
}

/// Calls `visit(name, value)`. Both are JSON text, so a name has its quotes. What is not an object has no
/// members.
template <class Visit>
void for_each_member(std::string_view json, Visit visit) {
  if (!json.starts_with('{')) return;
  json.remove_prefix(1);
  for (std::string_view name = take_value(json); !name.empty(); name = take_value(json))
    visit(name, take_value(json));
}

/// Calls `visit(value)`. What is not an array has no elements.
template <class Visit>
void for_each_element(std::string_view json, Visit visit) {
  if (!json.starts_with('[')) return;
  json.remove_prefix(1);
  for (std::string_view value = take_value(json); !value.empty(); value = take_value(json)) visit(value);
}

}  // namespace tidegate
