#include "config/read_expression.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "base/time_text.hpp"

namespace tidegate {
namespace {

/// Rules that cannot be used have been reported with their source.
TimeRules usable_time_rules(const TimeRules& rules) {
  try {
    static_cast<void>(TimeReader(rules));
    return rules;
  } catch (const std::invalid_argument&) {
    return {};
  }
}

}  // namespace

void add_expression_error(const TableReader& table, const Setting& setting, const ExpressionError& error,
                          std::size_t begin) {
  table.errors().add(location_in(setting, begin + error.offset), error.what(), error.hint);
}

std::optional<Expression> read_expression(const TableReader& table, const Setting& setting,
                                          const TimeRules& times, Expression::Use use) {
  const std::string text = table.text_of(setting);
  if (text.empty()) return std::nullopt;
  try {
    return Expression(text, usable_time_rules(times), use);
  } catch (const ExpressionError& error) {
    add_expression_error(table, setting, error);
    return std::nullopt;
  }
}

Expression compile_over_record(std::string_view text, const TimeRules& times, Expression::Use use) {
  Expression expression(text, usable_time_rules(times), use);
  for (const Reference& reference : expression.references()) {
    if (reference.kind == Reference::Kind::field || reference.kind == Reference::Kind::time) continue;
    throw ExpressionError(
        reference.offset,
        fmt::format("`${}` is not known here, where only the record and `$time` are", reference.name),
        "name a field without `$`; answers and derived values are for `derive` and `rules`");
  }
  return expression;
}

TimeRules time_rules_of(const Plan& plan, std::size_t source) {
  return source < plan.sources.size() ? plan.sources[source].time_rules : TimeRules{};
}

}  // namespace tidegate
