#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "base/json_members.hpp"
#include "base/json_text.hpp"
#include "base/trim.hpp"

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

/// Calls `visit(name, description)` for each column in a message's schema, once for each of its two images.
template <class Visit>
void for_each_column(std::string_view schema, Visit visit) {
  for_each_element(member(schema, "fields"), [&](std::string_view image) {
    const std::string_view name = scalar_text(member(image, "field"));
    if (name != "before" && name != "after") return;
    for_each_element(member(image, "fields"),
                     [&](std::string_view column) { visit(scalar_text(member(column, "field")), column); });
  });
}

/// The JSON that a string holds, on one line and not yet validated.
inline Bytes embedded_json(std::string_view string) {
  std::string json = unquote(string);
  // A tab is as good between tokens as a line break, and as wrong in a string.
  std::ranges::replace_if(
      json, [](char byte) { return byte == '\n' || byte == '\r'; }, '\t');
  return Bytes(trimmed(json, " \t"));
}

}  // namespace tidegate::debezium
