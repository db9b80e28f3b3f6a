#include <absl/strings/ascii.h>

#include <algorithm>

#include "config/sections.hpp"
#include "formats/message_parts.hpp"
#include "plan/computed_fields.hpp"
#include "plan/finalize_plan.hpp"
#include "plan/trigger_program.hpp"

namespace tidegate {
namespace {

using Use = NamedField::Use;

void note_own(SourcePlan& source, const std::string& name, Use use) {
  if (name.empty() || (name.starts_with('$') && !names_message_part(name))) return;
  const auto known = std::ranges::find(source.fields, name, &NamedField::name);
  if (known == source.fields.end()) return source.fields.push_back({name, use});
  known->use = std::max(known->use, use);
}

/// A computed field stands for those that it reads.
void note(SourcePlan& source, const std::string& name, Use use) {
  const std::optional<Expression> expression = expression_of(source, name);
  if (!expression) return note_own(source, name, use);
  for (const Reference& input : expression->references()) {
    if (input.kind != Reference::Kind::field) continue;
    const Use needed =
        std::max(input.is_number ? Use::number : Use::value, input.is_passed_on ? use : Use::value);
    source.computed.contains(name) ? note_own(source, input.name, needed) : note(source, input.name, needed);
  }
}

void note(SourcePlan& source, const std::vector<std::string>& names, Use use) {
  for (const std::string& name : names) note(source, name, use);
}

void note(SourcePlan& source, const std::vector<Condition>& where) {
  for (const Condition& condition : where) note(source, condition.field, Use::value);
}

void note(SourcePlan& source, const TriggerProgram& program) {
  note(source, program.fields, Use::value);
  for (const auto* expressions : {&program.derived, &program.rules}) {
    for (const BoundExpression& bound : *expressions) {
      for (const Reference& input : bound.expression.references()) {
        if (input.kind == Reference::Kind::field && input.is_number) note(source, input.name, Use::number);
      }
    }
  }
}

/// Marks the fields that a `where` compares with `true` or `false`. A field that is also compared with a
/// spelling such as "True" or "t" stays text, or that `where` could never match.
void note_booleans(Plan& plan) {
  const auto for_each_value = [&](const auto& visit) {
    const auto look_at = [&](const auto& section) {
      std::vector<NamedField>& fields = plan.sources[section.source].fields;
      for (const Condition& condition : section.where) {
        const auto field = std::ranges::find(fields, condition.field, &NamedField::name);
        if (field == fields.end()) continue;
        for (const std::string& value : condition.any_of) visit(*field, value);
      }
    };
    std::ranges::for_each(plan.features, look_at);
    std::ranges::for_each(plan.triggers, look_at);
  };
  const auto is_boolean = [](const std::string& value) { return value == "true" || value == "false"; };
  for_each_value([&](NamedField& field, const std::string& value) { field.is_boolean |= is_boolean(value); });
  for_each_value([&](NamedField& field, const std::string& value) {
    const std::string lower = absl::AsciiStrToLower(value);
    if (!is_boolean(value) && (is_boolean(lower) || lower == "t" || lower == "f")) field.is_boolean = false;
  });
}

}  // namespace

void list_named_fields(Plan& plan) {
  for (const auto& table : plan.finalize) {
    if (!table->land) continue;
    SourcePlan& source = plan.sources[*table->land];
    note(source, table->column, Use::value);
    for (const auto& [name, expression] : source.computed) note(source, name, Use::value);
  }
  for (SourcePlan& source : plan.sources) {
    note(source, source.time, Use::value);
    note(source, source.arrival, Use::value);
    note(source, source.slice, Use::key);
    note(source, source.primary_key, Use::key);
    note(source, source.revision, Use::value);
    if (source.dedup) note(source, source.dedup->id, Use::key);
    if (source.op != SourcePlan{}.op) note(source, source.op, Use::value);
    for (const auto& [name, expression] : source.computed) note(source, name, Use::value);
  }
  for (const FeaturePlan& feature : plan.features) {
    SourcePlan& source = plan.sources[feature.source];
    note(source, feature.key, Use::key);
    note(source, feature.where);
    if (feature.values && !feature.store) note(source, *feature.values, Use::value);
    for (const Aggregate& aggregate : feature.aggregates) {
      using enum AggregateFunction;
      const AggregateFunction function = aggregate.function;
      const bool takes_any =
          function == count || function == distinct || function == first || function == last;
      note(source, aggregate.field, takes_any ? Use::value : Use::number);
    }
  }
  for (const TriggerPlan& trigger : plan.triggers) {
    SourcePlan& source = plan.sources[trigger.source];
    note(source, trigger.id, Use::key);
    note(source, trigger.key, Use::key);
    note(source, trigger.where);
    note(source, TriggerProgram(plan, trigger));
    if (trigger.event) note(source, *trigger.event, Use::value);
    for (const NeedPlan& need : trigger.needs) {
      note(source, need.key, Use::key);
      note(source, need.slice, Use::key);
      note(source, need.match.trigger_fields, Use::key);
      note(plan.sources[plan.features[need.feature].source], need.match.record_fields, Use::key);
    }
  }
  note_booleans(plan);
}

}  // namespace tidegate
