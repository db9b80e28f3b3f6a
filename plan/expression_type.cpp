#include "plan/expression_type.hpp"

#include <algorithm>
#include <array>

#include "plan/expression/node.hpp"

namespace tidegate {
namespace {

class ExpressionTyper {
 public:
  using Node = sql::Node;

  ExpressionTyper(const Expression& expression, const std::function<ColumnType(std::size_t)>& type_of)
      : expression_(expression), type_of_(type_of) {}

  ColumnType of(const Node& node) const;

 private:
  using Kind = ColumnType::Kind;

  ColumnType of_reference(std::size_t number) const {
    const Reference::Kind kind = expression_.references()[number].kind;
    if (kind == Reference::Kind::time || kind == Reference::Kind::as_of) return ColumnType::timestamp("UTC");
    return kind == Reference::Kind::status ? ColumnType::of(Kind::varchar) : type_of_(number);
  }

  ColumnType element_of(const Node& node) const {
    const ColumnType list = of(node);
    return list.kind == Kind::list ? list.children.front() : ColumnType::of(Kind::varchar);
  }

  /// For a node whose result is that of one of its operands.
  ColumnType of_any_operand(const Node& node) const {
    const std::size_t count =
        node.function != nullptr && node.function->name == "nullif" ? 1 : node.operands.size();
    ColumnType common;
    for (std::size_t at = 0; at < count; ++at) {
      const bool is_condition = node.kind == Node::Kind::choice && at % 2 == 0 && at + 1 < count;
      if (!is_condition) common.widen(of(node.operands[at]));
    }
    return node.type == sql::Type::number && !common.is_number() ? ColumnType::of(Kind::real) : common;
  }

  bool gives_integers(const Node& call) const {
    constexpr std::array always{"bigint", "length", "len", "hour", "isodow"};
    constexpr std::array of_integers{"+", "-", "*", "%", "unary -", "unary +", "abs", "round"};
    const std::string_view name = call.function->name;
    if (std::ranges::count(always, name) > 0) return true;
    if (name == "list_sum") return element_of(call.operands.front()).kind == Kind::bigint;
    return std::ranges::count(of_integers, name) > 0 &&
           std::ranges::count(call.operands, sql::Type::real, &Node::type) == 0 &&
           std::ranges::all_of(call.operands, [&](const Node& one) { return of(one).kind == Kind::bigint; });
  }

  ColumnType of_call(const Node& call) const {
    const sql::Function& function = *call.function;
    if (function.has(sql::Function::picks)) return of_any_operand(call);
    if (function.result == sql::Type::number)
      return ColumnType::of(gives_integers(call) ? Kind::bigint : Kind::real);
    ColumnType element = element_of(call.operands.front());
    if (function.name != "[]") return element;
    const std::string& path = call.operands.back().value_text;
    return ColumnType::list_of(path.empty() ? element : element.field(path));
  }

  const Expression& expression_;
  const std::function<ColumnType(std::size_t)>& type_of_;
};

ColumnType ExpressionTyper::of(const Node& node) const {
  if (node.kind == Node::Kind::reference) return of_reference(node.reference);
  if (node.type == sql::Type::boolean) return ColumnType::of(Kind::boolean);
  if (node.type == sql::Type::text) return ColumnType::of(Kind::varchar);
  if (node.type == sql::Type::time) return ColumnType::timestamp("UTC");
  if (node.kind == Node::Kind::call) return of_call(node);
  if (node.kind != Node::Kind::constant) return of_any_operand(node);
  if (node.value.type != sql::Type::integer)
    return node.value.is_null() ? ColumnType() : ColumnType::of(Kind::real);
  const bool is_wide = static_cast<std::int64_t>(node.value.integer) != node.value.integer;
  return is_wide ? ColumnType::decimal(ColumnType::max_precision, 0) : ColumnType::of(Kind::bigint);
}

}  // namespace

ColumnType expression_type(const Expression& expression,
                           const std::function<ColumnType(std::size_t)>& type_of) {
  return ExpressionTyper(expression, type_of).of(expression.root());
}

}  // namespace tidegate
