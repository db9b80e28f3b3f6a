#include "plan/trigger_program.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/did_you_mean.hpp"
#include "plan/expression/lexer.hpp"
#include "plan/topology.hpp"

namespace tidegate {
namespace {

/// A key names its fields without quotes, whatever characters they have.
std::string expression_of_key_part(std::string_view part) {
  std::string text = names_answer(part) ? "$" : "";
  part.remove_prefix(text.size());
  for (bool is_last = false; !is_last;) {
    const std::size_t dot = part.find('.');
    is_last = dot == std::string_view::npos;
    const std::string_view step = part.substr(0, dot);
    const std::string_view name = step.substr(0, step.find("[]"));
    text += sql::enquote(name, '"');
    text.append(step.substr(name.size())).append(is_last ? "" : ".");
    part.remove_prefix(is_last ? 0 : dot + 1);
  }
  return text;
}

template <class Item>
std::optional<std::size_t> index_by_name(const std::vector<Item>& items, std::string_view name) {
  const auto found = std::ranges::find(items, name, &Item::name);
  return found == items.end() ? std::nullopt : std::optional<std::size_t>(found - items.begin());
}

void add_sorted(std::vector<std::size_t>& all, const std::vector<std::size_t>& more) {
  all.insert(all.end(), more.begin(), more.end());
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
}

/// Finds cycles in a depth-first walk, and names them.
class Walk {
 public:
  /// Throws if `name` is on the way already.
  void enter(std::string_view name, std::size_t offset, std::string_view what) {
    // Each link takes some of the stack.
    constexpr std::size_t max_links = 100;
    const auto known = std::ranges::find(way_, name);
    if (known != way_.end()) {
      throw ExpressionError(
          offset,
          fmt::format("{} form a cycle: `{}` -> `{}`", what, fmt::join(known, way_.end(), "` -> `"), name),
          "let one of them rest on the record's fields alone");
    }
    if (way_.size() == max_links)
      throw ExpressionError(offset, fmt::format("more than {} {} rest on each other", max_links, what),
                            "join some");
    way_.push_back(name);
  }
  void leave() { way_.pop_back(); }

 private:
  std::vector<std::string_view> way_;
};

class Binder {
 public:
  Binder(const Plan& plan, const TriggerPlan& trigger, TriggerProgram& program)
      : plan_(plan),
        trigger_(trigger),
        program_(program),
        is_bound_(trigger.needs.size()),
        derived_(trigger.derive.size()) {
    program.is_list.resize(trigger.needs.size());
  }

  void bind_all() {
    for (std::size_t need = 0; need < trigger_.needs.size(); ++need) bind_need(need);
    for (std::size_t number = 0; number < derived_.size(); ++number)
      program_.derived.push_back(bind_derived(number, 0));
    for (const Rule& rule : trigger_.rules) {
      within(ProgramError::Setting::rule, program_.rules.size(),
             [&] { program_.rules.push_back(bind(rule.when, Expression::Use::condition)); });
    }
    // The event has no computed field.
    for (const std::string& name : trigger_.event.value_or(std::vector<std::string>())) {
      if (plan_.sources[trigger_.source].computed.contains(name)) field_number(name);
    }
  }

 private:
  template <class Work>
  static void within(ProgramError::Setting setting, std::size_t index, Work work) {
    try {
      work();
    } catch (const ProgramError&) {
      throw;
    } catch (const ExpressionError& error) {
      throw ProgramError(error, setting, index);
    }
  }

  void bind_need(std::size_t number) {
    const NeedPlan& need = trigger_.needs[number];
    if (is_bound_[number] || !is_deferred(need)) return;
    need_walk_.enter(need.name, 0, "the keys of needs");
    DeferredNeed deferred{number};
    within(ProgramError::Setting::key, number, [&] {
      if (!need.slice.empty()) deferred.key.push_back(bind_part(need.slice, deferred));
      for (const std::string& part : need.key) deferred.key.push_back(bind_part(part, deferred));
      for (const std::string& part : need.match.trigger_fields)
        deferred.match.push_back(bind_part(part, deferred));
    });
    need_walk_.leave();
    is_bound_[number] = true;
    program_.deferred.push_back(std::move(deferred));
  }

  DeferredNeed::Part bind_part(std::string_view text, DeferredNeed& deferred) {
    if (const std::string_view need = text.substr(1, text.find('.') - 1); names_answer(text))
      need_named(need, 0);
    DeferredNeed::Part part{bind(expression_of_key_part(text), Expression::Use::value), names_list(text)};
    for (const std::size_t upstream : part.value.needs) {
      bind_need(upstream);
      part.is_list |= program_.is_list[upstream];
    }
    add_sorted(deferred.upstream, part.value.needs);
    if (part.is_list) program_.is_list[deferred.need] = true;
    return part;
  }

  const BoundExpression& bind_derived(std::size_t number, std::size_t offset) {
    std::unique_ptr<BoundExpression>& bound = derived_[number];
    if (bound) return *bound;
    derive_walk_.enter(trigger_.derive[number].name, offset, "derived values");
    within(ProgramError::Setting::derive, number, [&] {
      bound =
          std::make_unique<BoundExpression>(bind(trigger_.derive[number].expression, Expression::Use::value));
    });
    derive_walk_.leave();
    program_.derive_order.push_back(number);
    return *bound;
  }

  BoundExpression bind(std::string_view text, Expression::Use use) {
    BoundExpression bound{Expression(text, plan_.sources[trigger_.source].time_rules, use)};
    for (const Reference& reference : bound.expression.references()) {
      const Operand& operand = bound.operands.emplace_back(resolve(reference));
      if (operand.kind == Operand::Kind::derived) {
        const BoundExpression& inner = bind_derived(operand.index, reference.offset);
        add_sorted(bound.needs, inner.needs);
        bound.reads_degraded |= inner.reads_degraded;
      } else if (operand.kind == Operand::Kind::degraded) {
        bound.reads_degraded = true;
      } else if (operand.kind != Operand::Kind::field && operand.kind != Operand::Kind::time) {
        add_sorted(bound.needs, {operand.index});
      }
    }
    return bound;
  }

  Operand resolve(const Reference& reference) {
    const std::string& name = reference.name;
    switch (reference.kind) {
      case Reference::Kind::field:
        return {.index = field_number(name), .spelling = name};
      case Reference::Kind::time:
        return {.kind = Operand::Kind::time, .spelling = "$time"};
      case Reference::Kind::status:
        return {.kind = Operand::Kind::status,
                .index = need_named(name, reference.offset),
                .spelling = "status($" + name + ")"};
      case Reference::Kind::as_of:
        return {.kind = Operand::Kind::as_of,
                .index = need_named(name, reference.offset),
                .spelling = "as_of($" + name + ")"};
      case Reference::Kind::variable:
        break;
    }
    Operand operand = resolve_variable(reference);
    operand.spelling = '$' + name + (reference.path.empty() ? "" : "." + reference.path);
    return operand;
  }

  Operand resolve_variable(const Reference& reference) const {
    const auto need = index_by_name(trigger_.needs, reference.name);
    if (need && !reference.path.empty()) return resolve_value(*need, reference);
    if (const auto derived = index_by_name(trigger_.derive, reference.name))
      return {.kind = Operand::Kind::derived, .index = *derived, .path = reference.path};
    if (reference.name == "degraded" && reference.path.empty()) return {Operand::Kind::degraded};
    if (need) {
      throw ExpressionError(
          reference.offset, fmt::format("`${}` is a need, and not one of its values", reference.name),
          fmt::format("write `${0}.VALUE`, `status(${0})` or `as_of(${0})`", reference.name));
    }
    if (!reference.path.empty()) need_named(reference.name, reference.offset);
    std::vector<std::string_view> known = names_of(trigger_.derive);
    known.insert(known.end(), {"time", "degraded"});
    throw ExpressionError(reference.offset, fmt::format("unknown derived value `${}`", reference.name),
                          likely_intended_word(reference.name, known).empty()
                              ? "add it to `derive`, or leave out the `$` for a field of the record"
                              : did_you_mean(reference.name, known));
  }

  Operand resolve_value(std::size_t need, const Reference& reference) const {
    const std::size_t number = trigger_.needs[need].feature;
    const FeaturePlan& feature = plan_.features[number];
    const std::string& path = reference.path;
    Operand operand{.kind = Operand::Kind::value, .index = need, .path = path, .name = path};
    if (!feature.values && feature.aggregates.empty()) return operand;
    std::vector<std::string_view> names = names_of(feature.aggregates);
    if (feature.values) names.assign(feature.values->begin(), feature.values->end());
    auto found = std::ranges::find(names, path);
    if (found == names.end())
      found = std::ranges::find_if(
          names, [&](std::string_view name) { return path.starts_with(std::string(name) + '.'); });
    if (found == names.end()) {
      throw ExpressionError(reference.offset,
                            fmt::format("feature `{}` has no value `{}`", feature.name, path),
                            names.empty() ? "add it to the feature's `values`" : did_you_mean(path, names));
    }
    if (feature_layout(plan_, number).is_whole_value) return operand;
    operand.column = static_cast<std::size_t>(found - names.begin());
    operand.path.erase(0, found->size() + 1);
    return operand;
  }

  std::size_t need_named(std::string_view name, std::size_t offset) const {
    if (const auto need = index_by_name(trigger_.needs, name)) return *need;
    const std::vector<std::string_view> known = names_of(trigger_.needs);
    const bool is_feature = index_by_name(plan_.features, name).has_value();
    throw ExpressionError(
        offset, fmt::format("trigger `{}` has no need `{}`", trigger_.name, name),
        is_feature || known.empty() ? fmt::format("add needs.{} = {{}}", name) : did_you_mean(name, known));
  }

  std::size_t field_number(const std::string& name) {
    std::vector<std::string>& fields = program_.fields;
    const auto number = static_cast<std::size_t>(std::ranges::find(fields, name) - fields.begin());
    if (number == fields.size()) fields.push_back(name);
    return number;
  }

  const Plan& plan_;
  const TriggerPlan& trigger_;
  TriggerProgram& program_;
  std::vector<bool> is_bound_;  ///< For each need.
  std::vector<std::unique_ptr<BoundExpression>> derived_;
  Walk need_walk_;
  Walk derive_walk_;
};

}  // namespace

TriggerProgram::TriggerProgram(const Plan& plan, const TriggerPlan& trigger) {
  Binder(plan, trigger, *this).bind_all();
}

bool names_answer(std::string_view part) {
  return part.starts_with('$') && part.find('.') != std::string_view::npos && !part.starts_with("$kafka_");
}

bool names_list(std::string_view part) {
  return part.find("[]") != std::string_view::npos;
}

bool is_deferred(const NeedPlan& need) {
  const auto defers = [](std::string_view part) { return names_answer(part) || names_list(part); };
  return defers(need.slice) || std::ranges::any_of(need.key, defers) ||
         std::ranges::any_of(need.match.trigger_fields, defers);
}

}  // namespace tidegate
