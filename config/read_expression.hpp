#pragma once

#include <string_view>
#include <vector>

#include "config/table_reader.hpp"
#include "plan/expression/expression.hpp"

namespace tidegate {

/// Adds an error if a setting's text is no expression. `check_programs` resolves its names later.
void check_expression(const TableReader& table, const Setting& setting, Expression::Use use);

/// Adds the error at its place within the setting's text.
void add_expression_error(const TableReader& table, const Setting& setting, const ExpressionError& error);

/// Compiles an expression that may read only a record and its time. Throws an ExpressionError.
Expression compile_over_record(std::string_view text, const TimeRules& times, Expression::Use use);

/// Reads a table's `where`, which is an expression or a table of values.
std::vector<Condition> read_where(const TableReader& table, const TimeRules& times);

/// Reads a source's `fields`. Call it once the source has its `time` and the rules for that.
void read_computed_fields(const TableReader& table, SourcePlan& source);

/// Reads one entry of a feature's `aggregates`.
Aggregate read_aggregate(const TableReader& table, const Setting& entry, const TimeRules& times);

/// The time rules of a source, or the default ones if it is `unresolved`.
TimeRules time_rules_of(const Plan& plan, std::size_t source);

}  // namespace tidegate
