#include "config/read_expression.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "base/time_text.hpp"
#include "plan/expression/field_names.hpp"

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

void add_expression_error(const TableReader& table, const Setting& setting, const ExpressionError& error) {
  table.errors().add(location_in(setting, error.offset), error.what(), error.hint);
}

void check_expression(const TableReader& table, const Setting& setting, Expression::Use use) {
  const std::string text = table.text_of(setting);
  if (text.empty()) return;
  try {
    const Expression expression(text, TimeRules{}, use);
  } catch (const ExpressionError& error) {
    add_expression_error(table, setting, error);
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

std::vector<Condition> read_where(const TableReader& table, const TimeRules& times) {
  const Setting* setting = table.find("where");
  if (setting == nullptr || setting->kind != Setting::Kind::text) return table.where();
  if (table.text_of(*setting).empty()) return {};
  try {
    std::string text = compile_over_record(setting->text, times, Expression::Use::condition).canonical_text();
    // A field's name does not say that it is a condition, so its text has to make a boolean of `t`.
    if (!compile_over_record(text, times, Expression::Use::value).is_boolean())
      text = compile_over_record(text + " = true", times, Expression::Use::value).canonical_text();
    return {{field_of_expression(text), {"true"}}};
  } catch (const ExpressionError& error) {
    add_expression_error(table, *setting, error);
    return {};
  }
}

void read_computed_fields(const TableReader& table, SourcePlan& source) {
  for (const Setting& entry : table.field_entries("fields", R"x(fields = { net = "ip_prefix(ip, 24)" })x")) {
    if (entry.name.starts_with('$') || entry.name.find("[]") != std::string::npos) {
      table.errors().add(entry.name_location,
                         fmt::format("`{}` cannot be the name of a computed field", entry.name),
                         "choose one without `$` and `[]`");
    }
    if (table.text_of(entry).empty()) continue;
    try {
      const Expression expression =
          compile_over_record(entry.text, source.time_rules, Expression::Use::value);
      for (const Reference& reference : expression.references()) {
        if (reference.kind != Reference::Kind::time || entry.name != source.time) continue;
        throw ExpressionError(
            reference.offset,
            fmt::format("`{}` is the source's `time`, so it cannot read `$time`", entry.name),
            "name the record's own field");
      }
      source.computed[entry.name] = expression.canonical_text();
    } catch (const ExpressionError& error) {
      add_expression_error(table, entry, error);
    }
  }
}

TimeRules time_rules_of(const Plan& plan, std::size_t source) {
  return source < plan.sources.size() ? plan.sources[source].time_rules : TimeRules{};
}

}  // namespace tidegate
