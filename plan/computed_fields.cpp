#include "plan/computed_fields.hpp"

#include <algorithm>

#include "plan/expression/field_names.hpp"

namespace tidegate {
namespace {

/// Empty for a name that is not computed.
std::string expression_text(const SourcePlan& source, const std::string& name) {
  if (const auto entry = source.computed.find(name); entry != source.computed.end()) return entry->second;
  if (const std::string_view text = expression_of_field(name); !text.empty()) return std::string(text);
  const std::size_t brackets = name.find("[].");
  if (brackets == std::string::npos)
    return name.ends_with("[]") ? spell_name(name.substr(0, name.size() - 2)) + "[]" : "";
  return spell_name(name.substr(0, brackets)) + "[]." + spell_name(name.substr(brackets + 3));
}

std::vector<std::string> fields_in(const Expression& expression) {
  std::vector<std::string> names;
  for (const Reference& reference : expression.references()) {
    if (reference.kind == Reference::Kind::field) names.push_back(reference.name);
  }
  return names;
}

}  // namespace

std::optional<Expression> expression_of(const SourcePlan& source, const std::string& name) {
  const std::string text = expression_text(source, name);
  if (text.empty()) return std::nullopt;
  try {
    Expression expression(text, source.time_rules);
    const bool is_of_record = std::ranges::all_of(expression.references(), [](const Reference& reference) {
      return reference.kind == Reference::Kind::field || reference.kind == Reference::Kind::time;
    });
    return is_of_record ? std::optional(std::move(expression)) : std::nullopt;
  } catch (const ExpressionError&) {
    // What a pipeline states as an expression has been checked, so this is a field with an odd name.
    return std::nullopt;
  }
}

std::vector<std::string> own_fields_of(const SourcePlan& source, const std::vector<std::string>& names) {
  std::vector<std::string> all;
  for (const std::string& name : names) {
    const std::optional<Expression> expression = expression_of(source, name);
    std::vector<std::string> own = expression ? fields_in(*expression) : std::vector{name};
    if (expression && !source.computed.contains(name)) own = own_fields_of(source, own);
    for (std::string& field : own) {
      if (!field.empty() && std::ranges::find(all, field) == all.end()) all.push_back(std::move(field));
    }
  }
  return all;
}

std::set<std::string> entries_read_by(const SourcePlan& source, const std::vector<std::string>& names) {
  std::set<std::string> entries;
  if (source.computed.empty()) return entries;
  for (const std::string& name : names) {
    if (source.computed.contains(name)) {
      entries.insert(name);
    } else if (const std::optional<Expression> expression = expression_of(source, name)) {
      entries.merge(entries_read_by(source, fields_in(*expression)));
    }
  }
  return entries;
}

std::vector<std::string> fields_of_rows(const SourcePlan& source, const FeaturePlan& feature) {
  std::vector<std::string> names{source.slice, source.revision, source.dedup ? source.dedup->id : ""};
  if (source.changelog != Changelog::append) names.push_back(source.op);
  names.insert(names.end(), source.primary_key.begin(), source.primary_key.end());
  names.insert(names.end(), feature.key.begin(), feature.key.end());
  for (const Condition& condition : feature.where) names.push_back(condition.field);
  if (feature.values) names.insert(names.end(), feature.values->begin(), feature.values->end());
  for (const Aggregate& aggregate : feature.aggregates) names.push_back(aggregate.field);
  std::erase(names, "");
  return names;
}

bool can_be_doubted(const SourcePlan& source, const FeaturePlan& feature) {
  return source.from || std::ranges::any_of(fields_of_rows(source, feature), [&](const std::string& name) {
           // A state may hold aggregates of a field that has `[]` in its name, with no column of doubts.
           if (!feature.aggregates.empty())
             return source.computed.contains(name) || !expression_of_field(name).empty();
           return !expression_text(source, name).empty();
         });
}

}  // namespace tidegate
