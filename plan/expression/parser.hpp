#pragma once

#include <string_view>

#include "plan/expression/node_builder.hpp"

namespace tidegate::sql {

/// Throws an ExpressionError.
Node parse_expression(std::string_view text, NodeBuilder& builder);

}  // namespace tidegate::sql
