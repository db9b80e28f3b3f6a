#include "actors/trigger/decider.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "actors/trigger/operands.hpp"
#include "base/display_text.hpp"
#include "base/json_text.hpp"
#include "messages/admin_response.hpp"

namespace tidegate {
namespace {

/// Puts into words what one trigger's rules read.
class RuleReads {
 public:
  RuleReads(const TriggerProgram& program, const HeldBatch& held, const std::uint32_t& index,
            const Conclusions& conclusions)
      : program_(program), held_(held), index_(index), operands_(held, {&index, 1}, conclusions) {}

  bool is_known(const BoundExpression& bound) const {
    const auto is_answered = [&](std::size_t need) { return held_.is_answered(index_, need); };
    return std::ranges::all_of(bound.needs, is_answered) &&
           (!bound.reads_degraded || held_.slot(index_).open == 0);
  }

  std::vector<RuleInfo::Read> of(const BoundExpression& rule) {
    std::vector<RuleInfo::Read> reads;
    std::vector<const BoundExpression*> readers{&rule};
    for (std::size_t next = 0; next < readers.size(); ++next) {
      for (const Operand& operand : readers[next]->operands) {
        if (std::ranges::find(reads, operand.spelling, &RuleInfo::Read::name) != reads.end()) continue;
        reads.push_back({operand.spelling, is_known(operand) ? json_of(operand) : ""});
        if (operand.kind == Operand::Kind::derived) readers.push_back(&program_.derived[operand.index]);
      }
    }
    return reads;
  }

 private:
  bool is_known(const Operand& operand) const {
    if (operand.kind == Operand::Kind::field || operand.kind == Operand::Kind::time) return true;
    if (operand.kind == Operand::Kind::derived) return is_known(program_.derived[operand.index]);
    return operand.kind == Operand::Kind::degraded ? held_.slot(index_).open == 0
                                                   : held_.is_answered(index_, operand.index);
  }

  std::string json_of(const Operand& operand) {
    const ExpressionInput input = operands_.read(operand);
    const Value value = input.column->value(0, *input.bytes);
    const bool is_time = operand.kind == Operand::Kind::time || operand.kind == Operand::Kind::as_of;
    return is_time && !value.is_null() ? time_json(EventTime{value.integer()}) : value.json();
  }

  const TriggerProgram& program_;
  const HeldBatch& held_;
  std::uint32_t index_;
  Operands operands_;
};

}  // namespace

Decider::Decider(const Topology& topology, std::size_t trigger)
    : plan_(topology.plan.triggers[trigger]),
      program_(topology.plan, plan_),
      concludes_(!plan_.derive.empty() || has_verdicts(plan_) || plan_.event) {
  for (const std::string& name : plan_.event.value_or(std::vector<std::string>())) {
    const auto column =
        static_cast<std::size_t>(std::ranges::find(program_.fields, name) - program_.fields.begin());
    shown_.push_back({(shown_.empty() ? "" : ",") + json_string(name) + ':', event_.want(name), column});
  }
}

Conclusions Decider::evaluate(const HeldBatch& held, SelectionView rows) const {
  Conclusions out;
  out.derived.resize(program_.derived.size());
  out.rules.resize(program_.rules.size());
  for (const std::uint32_t row : rows) out.degraded.push_back(held.slot(row).degraded);
  Operands operands(held, rows, out);
  const auto run = [&](const BoundExpression& bound, ExpressionResult& result, std::string_view kind,
                       std::string_view name) {
    result = operands.evaluate(bound);
    for (const auto& [at, flaw] : result.flaws) {
      if (!out.flaws.contains(at)) out.flaws[at] = fmt::format("in {} `{}`, {}", kind, name, flaw);
    }
  };
  // What reads `$degraded` comes last, so that it also hears of the others' flaws.
  for (const bool reads_degraded : {false, true}) {
    for (const std::size_t number : program_.derive_order) {
      if (program_.derived[number].reads_degraded == reads_degraded)
        run(program_.derived[number], out.derived[number], "the derived value", plan_.derive[number].name);
    }
    for (std::size_t number = 0; number < program_.rules.size(); ++number) {
      if (program_.rules[number].reads_degraded == reads_degraded)
        run(program_.rules[number], out.rules[number], "the rule", plan_.rules[number].name);
    }
    for (const auto& flaw : out.flaws) out.degraded[flaw.first] = true;
  }
  return out;
}

Conclusions Decider::conclude(const HeldBatch& held, SelectionView rows) {
  Conclusions out = evaluate(held, rows);
  if (!plan_.event || !plan_.has_output) return out;
  for (const std::uint32_t row : rows) add_event(held.batch(), row, out.events);
  return out;
}

void Decider::add_event(const TriggerBatch& batch, std::size_t row, TextColumn& events) {
  ensure(event_.read(batch.event(row)) == nullptr, "a trigger's event is not JSON");
  Bytes& out = events.open_row();
  out.append('{');
  for (const auto& [label, field, column] : shown_) {
    append_short(out, label);
    const bool is_computed = event_[field].empty() && column < batch.fields.columns.size();
    append_json(out, is_computed ? batch.fields.value(column, row) : Value::of_json(event_[field]));
  }
  out.append('}');
  events.finish_row();
}

std::vector<RuleInfo> Decider::explain(const HeldBatch& held, std::uint32_t index) const {
  const Conclusions conclusions = evaluate(held, {&index, 1});
  RuleReads reads(program_, held, index, conclusions);
  std::vector<RuleInfo> all;
  for (const Rule& rule : plan_.rules) {
    const BoundExpression& bound = program_.rules[all.size()];
    const ExpressionResult& result = conclusions.rules[all.size()];
    all.push_back({rule.name, rule.when, rule.then, rule.shadow,
                   reads.is_known(bound) ? result.values.value(0, result.bytes).json() : "",
                   reads.of(bound)});
  }
  return all;
}

}  // namespace tidegate
