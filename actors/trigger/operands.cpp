#include "actors/trigger/operands.hpp"

#include <absl/container/inlined_vector.h>
#include <algorithm>
#include "base/json_members.hpp"
#include "base/json_path.hpp"

namespace tidegate {
namespace {

Value value_of_time(EventTime time) {
  return time.finite() ? Value::of_integer(time.nanos) : Value{};
}

Value value_at(const Value& value, std::string_view path) {
  if (path.empty()) return value;
  return value.kind == ValueKind::json ? Value::of_json(member_at(value.text, path)) : Value{};
}

/// The list of what each element has at the path.
Value each_at(const Value& list, std::string_view path, Bytes& spare) {
  if (path.empty()) return list;
  spare.clear();
  spare.append('[');
  for_each_element(list.text, [&](std::string_view element) {
    if (spare.size() > 1) spare.append(',');
    append_json(spare, Value::of_json(member_at(element, path)));
  });
  spare.append(']');
  return Value::of_json(spare.view());
}

}  // namespace

ExpressionResult Operands::evaluate(const BoundExpression& bound) {
  absl::InlinedVector<ExpressionInput, 4> inputs;
  for (const Operand& operand : bound.operands) inputs.push_back(read(operand));
  return bound.expression.evaluate(inputs, rows_.size());
}

template <class ValueOf>
ExpressionInput Operands::make(ValueOf value_of) {
  ColumnBatch& made = made_.emplace_back(1, rows_.size());
  for (std::size_t at = 0; at < rows_.size(); ++at) made.set(0, at, value_of(at));
  return {made.columns.data(), &made.bytes};
}

ExpressionInput Operands::select(const Column& column, const Bytes& bytes) {
  Column& made = made_.emplace_back(1, rows_.size()).columns.front();
  for (std::size_t at = 0; at < rows_.size(); ++at) {
    if (const ValueKind kind = column.kind(rows_[at]); kind != ValueKind::null)
      made.set(at, kind, column.bits(rows_[at]));
  }
  return {&made, &bytes};
}

ExpressionInput Operands::read(const Operand& operand) {
  const TriggerBatch& batch = held_.batch();
  switch (operand.kind) {
    case Operand::Kind::field:
      return select(batch.fields.columns[operand.index], batch.fields.bytes);
    case Operand::Kind::time:
      return make([&](std::size_t at) { return value_of_time(batch.times[rows_[at]]); });
    case Operand::Kind::value:
      return read_value(operand);
    case Operand::Kind::degraded:
      return make([&](std::size_t at) {
        return Value::of_text(ValueKind::json, conclusions_.degraded[at] ? "true" : "false");
      });
    case Operand::Kind::derived: {
      const ExpressionResult& result = conclusions_.derived[operand.index];
      if (operand.path.empty()) return {&result.values, &result.bytes};
      return make(
          [&](std::size_t at) { return value_at(result.values.value(at, result.bytes), operand.path); });
    }
    case Operand::Kind::status:
    case Operand::Kind::as_of:
      break;
  }
  const AnswerColumns& answers = held_.answers()[operand.index];
  return make([&](std::size_t at) {
    const Status status = answers.outcomes[rows_[at]].status;
    if (status == Status::unmet) return Value{};
    if (operand.kind == Operand::Kind::as_of) return value_of_time(answers.as_of[rows_[at]]);
    return Value::of_text(ValueKind::text, status_names[static_cast<std::size_t>(status)]);
  });
}

ExpressionInput Operands::read_value(const Operand& operand) {
  const AnswerColumns& answers = held_.answers()[operand.index];
  const Need& need = held_.need(operand.index);
  // It is copied for the padding that the readers of JSON count on.
  const Bytes default_json(need.plan->default_json == "null" ? std::string_view() : need.plan->default_json);
  const Value fallback = Value::of_json(member_at(default_json.view(), operand.name));
  const auto has_values = [&](std::uint32_t row) { return answers.outcomes[row].has_values; };
  if (operand.path.empty() && std::ranges::all_of(rows_, has_values))
    return select(answers.values.columns[operand.column], answers.values.bytes);
  return make([&](std::size_t at) {
    if (!has_values(rows_[at])) return fallback;
    const Value whole = answers.values.value(operand.column, rows_[at]);
    return need.is_list ? each_at(whole, operand.path, spare_) : value_at(whole, operand.path);
  });
}

}  // namespace tidegate
