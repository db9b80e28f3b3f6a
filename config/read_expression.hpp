#pragma once

#include <optional>

#include "config/table_reader.hpp"
#include "plan/expression/expression.hpp"

namespace tidegate {

/// Compiles a setting's text. If that is no expression, it adds an error and returns nothing.
std::optional<Expression> read_expression(const TableReader& table, const Setting& setting,
                                          const TimeRules& times, Expression::Use use);

/// Where in the file a byte of a setting's text is.
FileLocation location_in(const Setting& setting, std::size_t offset);

}  // namespace tidegate
