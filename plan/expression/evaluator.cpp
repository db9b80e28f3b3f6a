#include "plan/expression/evaluator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tidegate::sql {
namespace {

/// A part of a selection: some of its rows, and where in it each one is.
struct Subset {
  Subset() = default;
  explicit Subset(SelectionView whole) : places(select_all(whole.size())), rows(whole.size()) {
    std::ranges::copy(whole, rows.begin());
  }

  std::size_t size() const { return rows.size(); }
  void add(const Subset& from, std::size_t index) {
    places.push_back(from.places[index]);
    rows.push_back(from.rows[index]);
  }

  Selection places;
  Selection rows;
};

/// Makes the value in its place. A copy of one that was only just written would wait for its bytes.
template <class Make>
[[gnu::always_inline]] inline void make_in(Scalar& place, Make make) {
  new (&place) Scalar(make());
}

/// Calls a node's function for one row after another.
class RowCaller {
 public:
  RowCaller(const Node& node, Converter& converter)
      : node_(node), arguments_(node.operands.size()), call_{converter, arguments_, node.order} {
    call_.prepared = node.prepared ? &*node.prepared : &prepared_;
  }

  Scalar& argument(std::size_t index) { return arguments_[index]; }

  Scalar call() {
    const Function& function = *node_.function;
    if (!function.has(Function::takes_nulls) && std::ranges::any_of(arguments_, &Scalar::is_null)) return {};
    if (!convert_arguments() || (function.prepare != nullptr && !node_.prepared && !prepare())) return {};
    return function.apply(call_);
  }

  bool is_refused() const { return !call_.refusal.empty(); }
  std::string take_flaw() {
    return describe_flaw(node_.operands[call_.refused], arguments_[call_.refused],
                         std::exchange(call_.refusal, {}));
  }

 private:
  bool convert_arguments() {
    for (std::size_t index = 0; index < arguments_.size(); ++index) {
      Scalar& given = arguments_[index];
      const Type needed = node_.operands[index].needed;
      if (needed == Type::any || needed == given.type || given.is_null()) continue;
      const Scalar converted = call_.converter.convert(given, needed);
      if (converted.is_null()) {
        call_.refuse(index, fmt::format("is not {}", describe(needed)));
        return false;
      }
      given = converted;
    }
    return true;
  }

  /// Neighbouring rows often have the same pattern or zone.
  bool prepare() {
    const auto is_same = [](const Scalar& one, const Scalar& other) {
      return one.text == other.text && one.integer == other.integer;
    };
    if (std::ranges::equal(call_.arguments.subspan(1), prepared_for_, is_same)) return true;
    prepared_for_.clear();
    prepared_ = node_.function->prepare(call_);
    if (!is_refused()) prepared_for_.assign(arguments_.begin() + 1, arguments_.end());
    return !is_refused();
  }

  const Node& node_;
  std::vector<Scalar> arguments_;
  Call call_;
  std::any prepared_;
  std::vector<Scalar> prepared_for_;
};

}  // namespace

std::string describe_flaw(const Node& node, const Scalar& value, std::string_view reason) {
  if (node.kind == Node::Kind::constant) return fmt::format("`{}` {}", node.text, reason);
  return fmt::format("`{}` is {}, which {}", node.text, show(value), reason);
}

Evaluator::Values Evaluator::evaluate(const Node& node, SelectionView rows, Flaws& flaws) {
  if (rows.empty()) return {};
  switch (node.kind) {
    case Node::Kind::constant:
      return {{node.constant()}};
    case Node::Kind::reference:
      return read_reference(node, rows, flaws);
    case Node::Kind::call:
      return call_function(node, rows, flaws);
    case Node::Kind::choice:
      return choose(node, rows, flaws);
    case Node::Kind::coalesce:
      return coalesce(node, rows, flaws);
    default:
      return combine(node, rows, flaws);
  }
}

Evaluator::Values Evaluator::read_reference(const Node& node, SelectionView rows, Flaws& flaws) {
  const ExpressionInput& input = inputs_[node.reference];
  Values values{std::vector<Scalar>(rows.size())};
  Scalar* next = values.all.data();
  for (const std::uint32_t row : rows) {
    const Value value = input.column->value(row, *input.bytes);
    if (input.flaws != nullptr && input.flaws->contains(row)) {
      flaws.try_emplace(row, input.flaws->at(row));
    } else if (value.kind == ValueKind::unchanged) {
      flaws.try_emplace(row, fmt::format("`{}` was left out of the change, as unchanged", node.text));
    } else if (value.kind == ValueKind::bad) {
      flaws.try_emplace(row, fmt::format("`{}` has a value that cannot be used", node.text));
    }
    const bool is_time = node.type == Type::time && value.kind == ValueKind::integer;
    make_in(*next++, [&] { return is_time ? Scalar::of_time(value.integer()) : converter_.read(value); });
  }
  return values;
}

Evaluator::Values Evaluator::call_function(const Node& node, SelectionView rows, Flaws& flaws) {
  std::vector<Values> operands;
  operands.reserve(node.operands.size());
  for (const Node& operand : node.operands) operands.push_back(evaluate(operand, rows, flaws));
  RowCaller caller(node, converter_);
  Values results{std::vector<Scalar>(rows.size())};
  for (std::size_t at = 0; at < rows.size(); ++at) {
    for (std::size_t index = 0; index < operands.size(); ++index)
      caller.argument(index) = operands[index][at];
    make_in(results.all[at], [&] { return caller.call(); });
    if (caller.is_refused()) flaws.try_emplace(rows[at], caller.take_flaw());
  }
  return results;
}

/// A sound operand that settles the result clears the flaws of the others, so their order does not matter.
Evaluator::Values Evaluator::combine(const Node& node, SelectionView rows, Flaws& flaws) {
  const bool settling = node.kind == Node::Kind::any;
  Values results{std::vector(rows.size(), Scalar::of_boolean(!settling))};
  Flaws unsettled;
  Subset open(rows);
  for (const Node& operand : node.operands) {
    Flaws own;
    const Values values = evaluate(operand, open.rows, own);
    Subset still_open;
    for (std::size_t at = 0; at < open.size(); ++at) {
      Scalar& result = results.all[open.places[at]];
      if (!result.is_boolean(settling) && !values[at].is_boolean(!settling)) result = values[at];
      if (values[at].is_boolean(settling) && !own.contains(open.rows[at])) {
        unsettled.erase(open.rows[at]);
      } else {
        still_open.add(open, at);
      }
    }
    unsettled.merge(own);
    open = std::move(still_open);
  }
  flaws.merge(unsettled);
  return results;
}

Evaluator::Values Evaluator::choose(const Node& node, SelectionView rows, Flaws& flaws) {
  Values results{std::vector<Scalar>(rows.size())};
  const auto take = [&](const Node& branch, const Subset& taken) {
    const Values values = evaluate(branch, taken.rows, flaws);
    for (std::size_t at = 0; at < taken.size(); ++at) results.all[taken.places[at]] = values[at];
  };
  Subset open(rows);
  for (std::size_t index = 0; index + 1 < node.operands.size(); index += 2) {
    const Values holds = evaluate(node.operands[index], open.rows, flaws);
    Subset taken;
    Subset still_open;
    for (std::size_t at = 0; at < open.size(); ++at)
      (holds[at].is_boolean(true) ? taken : still_open).add(open, at);
    take(node.operands[index + 1], taken);
    open = std::move(still_open);
  }
  if (node.operands.size() % 2 == 1) take(node.operands.back(), open);
  return results;
}

Evaluator::Values Evaluator::coalesce(const Node& node, SelectionView rows, Flaws& flaws) {
  Values results{std::vector<Scalar>(rows.size())};
  Subset open(rows);
  for (const Node& operand : node.operands) {
    const Values values = evaluate(operand, open.rows, flaws);
    Subset still_open;
    for (std::size_t at = 0; at < open.size(); ++at) {
      results.all[open.places[at]] = values[at];
      if (values[at].is_null()) still_open.add(open, at);
    }
    open = std::move(still_open);
  }
  return results;
}

}  // namespace tidegate::sql
