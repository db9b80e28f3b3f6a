#include "plan/pipeline_types.hpp"

#include <algorithm>

#include "base/json_members.hpp"
#include "base/json_path.hpp"
#include "base/json_text.hpp"
#include "plan/computed_fields.hpp"
#include "plan/expression/scalar.hpp"
#include "plan/expression_type.hpp"
#include "plan/trigger_program.hpp"

namespace tidegate {
namespace {

ColumnType type_of_number(std::string_view digits) {
  using Kind = ColumnType::Kind;
  constexpr std::size_t always_exact = 15;
  const bool is_whole = digits.find_first_of(".eE") == std::string_view::npos;
  if (is_whole && digits.size() <= always_exact) return ColumnType::of(Kind::bigint);
  if (!is_whole && digits.find_first_of("eE") == std::string_view::npos && digits.size() < 2 * always_exact)
    return ColumnType::of(Kind::real);
  const sql::Scalar number = sql::parse_number(digits);
  if (!is_whole) return ColumnType::of(number.is_null() ? Kind::varchar : Kind::real);
  if (number.type != sql::Type::integer) return ColumnType::of(Kind::varchar);
  ColumnType type = static_cast<std::int64_t>(number.integer) == number.integer
                        ? ColumnType::of(Kind::bigint)
                        : ColumnType::decimal(ColumnType::max_precision, 0);
  type.exceeds_double = static_cast<WideInteger>(number.to_double()) != number.integer;
  return type;
}

void widen_members(ColumnType& record, std::string_view json) {
  // An object with more members than this is a map, whose names are data.
  constexpr std::size_t most_members = 2000;
  std::vector<ColumnType>& members = record.children;
  std::size_t next = 0;
  for_each_member(json, [&](std::string_view quoted, std::string_view value) {
    if (next >= members.size() || members[next].name != scalar_text(quoted)) {
      const std::string name = unquote(quoted);
      next = static_cast<std::size_t>(std::ranges::find(members, name, &ColumnType::name) - members.begin());
      if (next > most_members) return;
      if (next == members.size()) record.add_member(name, {});
    }
    widen_to_hold(members[next++], value);
  });
  if (members.size() > most_members) record.widen(ColumnType::of(ColumnType::Kind::json));
}

}  // namespace

void widen_to_hold(ColumnType& type, std::string_view json) {
  using Kind = ColumnType::Kind;
  if (json.empty() || json.front() == 'n' || type.kind == Kind::json) return;
  const auto become = [&](Kind kind) {
    if (type.kind != kind) type.widen(kind == Kind::list ? ColumnType::list_of({}) : ColumnType::of(kind));
    return type.kind == kind;
  };
  if (json.front() == '"') {
    become(Kind::varchar);
  } else if (json.front() == 't' || json.front() == 'f') {
    become(Kind::boolean);
  } else if (json.front() == '[') {
    if (become(Kind::list))
      for_each_element(json,
                       [&](std::string_view element) { widen_to_hold(type.children.front(), element); });
  } else if (json.front() == '{') {
    if (become(Kind::record)) widen_members(type, json);
  } else if (const ColumnType number = type_of_number(json);
             number.kind != type.kind || number.exceeds_double) {
    type.widen(number);
  }
}

std::string_view default_of(const NeedPlan& need, std::string_view value) {
  return need.default_json.starts_with('{') ? member_at(need.default_json, value) : need.default_json;
}

ColumnType PipelineTypes::record(std::size_t source) {
  const std::optional<std::size_t> from = plan_.sources[source].from;
  if (!from) return inputs_.record(source);
  const TriggerPlan& trigger = plan_.triggers[*from];
  ColumnType all = record(trigger.source);
  for (std::size_t number = 0; number < trigger.derive.size(); ++number) {
    std::erase_if(all.children,
                  [&](const ColumnType& old) { return old.name == trigger.derive[number].name; });
    all.add_member(trigger.derive[number].name, derived(*from, number));
  }
  return all;
}

ColumnType PipelineTypes::own_field(std::size_t source, const std::string& path) {
  const std::optional<std::size_t> from = plan_.sources[source].from;
  if (!from) return inputs_.field(source, path);
  const TriggerPlan& trigger = plan_.triggers[*from];
  for (std::size_t number = 0; number < trigger.derive.size(); ++number) {
    const std::string& name = trigger.derive[number].name;
    if (path == name) return derived(*from, number);
    if (path.starts_with(name + '.')) return derived(*from, number).field(path.substr(name.size() + 1));
  }
  return field(trigger.source, path);
}

ColumnType PipelineTypes::field(std::size_t source, const std::string& name) {
  const SourcePlan& settings = plan_.sources[source];
  const std::optional<Expression> expression = expression_of(settings, name);
  if (!expression) return own_field(source, name);
  return expression_type(*expression, [&](std::size_t reference) {
    const std::string& read = expression->references()[reference].name;
    return settings.computed.contains(name) ? own_field(source, read) : field(source, read);
  });
}

ColumnType PipelineTypes::event(std::size_t trigger) {
  const TriggerPlan& settings = plan_.triggers[trigger];
  if (!settings.event) return record(settings.source);
  ColumnType shown = ColumnType::of(ColumnType::Kind::record);
  for (const std::string& name : *settings.event) shown.add_member(name, field(settings.source, name));
  return shown;
}

ColumnType PipelineTypes::aggregate(std::size_t source, const Aggregate& aggregate) {
  using enum AggregateFunction;
  using Kind = ColumnType::Kind;
  const AggregateFunction function = aggregate.function;
  if (function == count || function == distinct) return ColumnType::of(Kind::bigint);
  if (function != sum && function != min && function != max && function != first && function != last)
    return ColumnType::of(Kind::real);
  ColumnType input = field(source, aggregate.field);
  if (function == first || function == last)
    return aggregate.parameter.empty() ? input : ColumnType::list_of(std::move(input));
  // Integers are exact, and any other number is taken as a double, which keeps so many digits.
  constexpr int digits_of_double = 15;
  const bool is_wide_integer = input.kind == Kind::ubigint ||
                               (input.kind == Kind::decimal && input.scale == 0) ||
                               (input.kind == Kind::bigint && input.exceeds_double);
  if (function != sum) {
    const bool is_rounded =
        input.kind == Kind::decimal && input.scale > 0 && input.precision > digits_of_double;
    return is_rounded ? ColumnType::of(Kind::real) : input;
  }
  if (is_wide_integer) return ColumnType::decimal(ColumnType::max_precision, 0);
  return ColumnType::of(input.kind == Kind::bigint ? Kind::bigint : Kind::real);
}

ColumnType PipelineTypes::value(std::size_t feature, const std::string& path) {
  const FeaturePlan& settings = plan_.features[feature];
  for (const Aggregate& one : settings.aggregates) {
    if (path == one.name) return aggregate(settings.source, one);
    if (path.starts_with(one.name + '.'))
      return aggregate(settings.source, one).field(path.substr(one.name.size() + 1));
  }
  return settings.values ? field(settings.source, path) : own_field(settings.source, path);
}

ColumnType PipelineTypes::values(std::size_t feature) {
  const FeaturePlan& settings = plan_.features[feature];
  if (!settings.values && settings.aggregates.empty()) return record(settings.source);
  ColumnType all = ColumnType::of(ColumnType::Kind::record);
  for (const Aggregate& one : settings.aggregates) all.add_member(one.name, aggregate(settings.source, one));
  for (const std::string& name : settings.values.value_or(std::vector<std::string>()))
    all.add_member(name, value(feature, name));
  return all;
}

ColumnType PipelineTypes::derived(std::size_t trigger, std::size_t number) {
  if (const auto known = derived_.find({trigger, number}); known != derived_.end()) return known->second;
  const TriggerPlan& settings = plan_.triggers[trigger];
  const TriggerProgram program(plan_, settings);
  const BoundExpression& bound = program.derived[number];
  const auto type_of = [&](std::size_t reference) {
    const Operand& operand = bound.operands[reference];
    if (operand.kind == Operand::Kind::field) return field(settings.source, program.fields[operand.index]);
    if (operand.kind == Operand::Kind::degraded) return ColumnType::of(ColumnType::Kind::boolean);
    if (operand.kind == Operand::Kind::derived) {
      const ColumnType whole = derived(trigger, operand.index);
      return operand.path.empty() ? whole : whole.field(operand.path);
    }
    const NeedPlan& need = settings.needs[operand.index];
    ColumnType type = value(need.feature, operand.name);
    if (program.is_list[operand.index]) type = ColumnType::list_of(std::move(type));
    widen_to_hold(type, default_of(need, operand.name));
    return type;
  };
  return derived_[{trigger, number}] = expression_type(bound.expression, type_of);
}

}  // namespace tidegate
