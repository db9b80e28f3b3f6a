#pragma once

#include <functional>

#include "plan/column_type.hpp"
#include "plan/expression/expression.hpp"

namespace tidegate {

/// The type of a column for an expression's results. `type_of` is asked for the type of a reference, by its
/// number, only where the result depends on it.
ColumnType expression_type(const Expression& expression,
                           const std::function<ColumnType(std::size_t)>& type_of);

}  // namespace tidegate
