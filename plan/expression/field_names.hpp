#pragma once

#include <string>
#include <string_view>

// An expression that stands where a field could, as in a `where` or inside an aggregate, is a field whose
// name is `$(TEXT)`. So histories, fingerprints and filters need not know of expressions.
namespace tidegate {

inline std::string field_of_expression(std::string_view text) {
  return std::string("$(").append(text).append(")");
}

/// Empty for the name of any other field.
inline std::string_view expression_of_field(std::string_view name) {
  return name.starts_with("$(") && name.ends_with(')') ? name.substr(2, name.size() - 3) : std::string_view();
}

}  // namespace tidegate
