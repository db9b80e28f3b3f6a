#pragma once

#include <cstddef>
#include <string_view>

#include "plan/expression/functions.hpp"

namespace tidegate::sql {

/// These two throw an ExpressionError at `offset` if the name is unknown.
const Function& find_function(std::string_view name, std::size_t offset);
const Function& find_cast(std::string_view type, std::size_t offset);
/// The operator must exist.
const Function& find_operator(std::string_view name);

}  // namespace tidegate::sql
