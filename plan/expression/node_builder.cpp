#include "plan/expression/node_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "plan/expression/evaluator.hpp"
#include "plan/expression/function_names.hpp"
#include "plan/expression/lexer.hpp"

namespace tidegate::sql {
namespace {

bool is_constant(const Node& node) {
  return node.kind == Node::Kind::constant;
}

void check_limits(const Node& node) {
  if (node.depth > Expression::max_depth) throw too_deep(node.offset);
  if (node.text.size() > Expression::max_length) throw too_long();
}

Node make_node(Node::Kind kind, Type type, std::vector<Node> operands, Spelling spelling) {
  Node node{.kind = kind,
            .type = type,
            .operands = std::move(operands),
            .text = std::move(spelling.text),
            .precedence = spelling.precedence,
            .offset = spelling.offset};
  for (const Node& operand : node.operands) node.depth = std::max(node.depth, operand.depth + 1);
  check_limits(node);
  return node;
}

/// Whether the node's result may be the value of this operand.
bool passes_on(const Node& node, std::size_t index) {
  if (node.kind == Node::Kind::choice) return index % 2 == 1 || index + 1 == node.operands.size();
  if (node.kind == Node::Kind::call)
    return node.function->has(Function::picks) && (index == 0 || node.function->has(Function::repeats));
  return node.kind == Node::Kind::coalesce;
}

/// The type that all operands which are passed on have, or else `any`.
Type shared_type(const Node& node) {
  Type shared = Type::null;
  for (std::size_t index = 0; index < node.operands.size(); ++index) {
    const Node& operand = node.operands[index];
    const Type type = operand.needed != Type::any ? operand.needed : operand.type;
    if (passes_on(node, index) && type != Type::null)
      shared = shared == Type::null || shared == type ? type : Type::any;
  }
  return shared;
}

/// Whether some values of one type count as values of another.
bool may_convert(Type from, Type to) {
  if (from == to || from == Type::any || from == Type::null || to == Type::any) return true;
  if (from == Type::text) return to != Type::boolean;
  return from == Type::number && (to == Type::integer || to == Type::time);
}

std::string conversion_hint(Type from, Type to) {
  if (to == Type::boolean) return "compare it with something";
  if (from == Type::time && to != Type::text) return "`epoch(t)` gives its seconds";
  if (from == Type::list) return "use a function of lists, such as `list_contains` or `list_max`";
  if (to == Type::text) return "write `cast(x as varchar)`";
  if (to == Type::time) return "write it like '2026-01-31T09:30:00Z'";
  if (to == Type::list) return "name a list, as in `items[].price`";
  return from == Type::boolean ? "write `cast(x as bigint)` for 1 or 0"
         : from == Type::text  ? "`||` joins texts, and a field's name has no single quotes"
                               : "leave out its fraction";
}

void check_arity(const Function& function, std::size_t given, std::size_t offset) {
  const std::size_t most = function.parameters.size();
  const std::size_t least = most - function.optional;
  const bool repeats = function.has(Function::repeats);
  if (given >= least && (given <= most || repeats)) return;
  std::string needs;
  for (const Type type : function.parameters) needs.append(needs.empty() ? "" : ", ").append(describe(type));
  const std::string range = repeats ? " or more" : least < most ? fmt::format(" or {}", most) : "";
  throw ExpressionError(offset,
                        fmt::format("`{}` takes {}{} argument{}, not {}", function.name, least, range,
                                    most == 1 && !repeats ? "" : "s", given),
                        "give it " + needs);
}

/// No field is likely to have such a name, where a pattern or a zone belongs.
void refuse_quoted_pattern(const Node& node, const std::vector<Reference>& references) {
  if (!node.is_quoted) return;
  const std::string& name = references[node.reference].name;
  if (name.find_first_of("%^$*+?|\\[/") == std::string::npos) return;
  throw ExpressionError(node.offset, fmt::format("`{}` in double quotes is a field's name", node.text),
                        fmt::format("write text as {}", enquote(name, '\'')));
}

/// In `status = "paid"`, quotes that the name does not need are meant to make it text.
void refuse_quoted_word(const Node& comparison) {
  // SQL has more keywords than these expressions do, so its users are in the habit of quoting them.
  constexpr std::array<std::string_view, 7> reserved{"user", "order", "group",  "limit",
                                                     "from", "to",    "default"};
  const Node& left = comparison.operands.front();
  if (left.kind != Node::Kind::reference || left.is_quoted) return;
  for (const Node& right : comparison.operands) {
    if (!right.is_quoted || right.text.starts_with('"') || std::ranges::count(reserved, right.text) > 0)
      continue;
    throw ExpressionError(right.offset,
                          fmt::format("`\"{}\"` in double quotes is a field's name", right.text),
                          fmt::format("write '{0}' for the text, or {0} for the field", right.text));
  }
}

}  // namespace

ExpressionError too_deep(std::size_t offset) {
  return {offset, fmt::format("the expression is nested more than {} deep", Expression::max_depth),
          "split it into several"};
}

ExpressionError too_long() {
  return {0, fmt::format("the expression is longer than {} bytes", Expression::max_length),
          "keep a long list in a source, and look it up"};
}

Node NodeBuilder::constant(const Scalar& value, Spelling spelling) {
  Node node =
      make_node(Node::Kind::constant, value.is_number() ? Type::number : value.type, {}, std::move(spelling));
  node.set_constant(value);
  return node;
}

Node NodeBuilder::reference(Reference named, std::string text) {
  using enum Reference::Kind;
  const Type type = named.kind == time || named.kind == as_of ? Type::time
                    : named.kind == status                    ? Type::text
                                                              : Type::any;
  Node node = make_node(Node::Kind::reference, type, {}, {std::move(text), named.offset});
  const auto known = std::ranges::find_if(references_, [&](const Reference& other) {
    return other.kind == named.kind && other.name == named.name && other.path == named.path;
  });
  node.reference = static_cast<std::size_t>(known - references_.begin());
  if (known == references_.end()) references_.push_back(std::move(named));
  return node;
}

Node NodeBuilder::call(const Function& function, std::vector<Node> operands, Spelling spelling) {
  check_arity(function, operands.size(), spelling.offset);
  Node node = make_node(Node::Kind::call, function.result, std::move(operands), std::move(spelling));
  node.function = &function;
  for (std::size_t index = 0; index < node.operands.size(); ++index) {
    Node& operand = node.operands[index];
    operand.needed = function.parameters[std::min(index, function.parameters.size() - 1)];
    expect(operand, operand.needed);
  }
  if (function.name == "bigint" || function.name == "double") {
    if (node.operands.front().type != Type::boolean) expect(node.operands.front(), Type::number, false);
  }
  if (function.name == "=" || function.name == "!=" || function.name == "in") refuse_quoted_word(node);
  if (function.has(Function::compares)) expect_alike(node);
  if (function.has(Function::picks)) node.type = shared_type(node);
  if (function.prepare != nullptr) prepare(node);
  fold(node);
  return node;
}

Node NodeBuilder::combine(Node::Kind kind, Node left, Node right) {
  const bool is_all = kind == Node::Kind::all;
  const Precedence precedence = is_all ? Precedence::conjunction : Precedence::disjunction;
  Node node = make_node(kind, Type::boolean, {}, {"", left.offset, precedence});
  const auto append = [&](Node operand) {
    if (!node.text.empty()) node.text += is_all ? " and " : " or ";
    node.text += operand.precedence < precedence ? fmt::format("({})", operand.text) : operand.text;
    node.depth = std::max(node.depth, operand.depth + 1);
    node.operands.push_back(std::move(operand));
  };
  // A long chain is one node, so that it is not deep.
  if (left.kind == kind) {
    node = std::move(left);
  } else {
    append(as_condition(std::move(left)));
  }
  if (right.kind == kind) {
    for (Node& operand : right.operands) append(std::move(operand));
  } else {
    append(as_condition(std::move(right)));
  }
  check_limits(node);
  return node;
}

Node NodeBuilder::branch(Node::Kind kind, std::vector<Node> operands, Spelling spelling) {
  Node node = make_node(kind, Type::any, std::move(operands), std::move(spelling));
  Type known = Type::any;
  for (std::size_t index = 0; index < node.operands.size(); ++index) {
    Node& operand = node.operands[index];
    if (!passes_on(node, index)) {
      operand = as_condition(std::move(operand));
    } else if (known != Type::time && operand.type != Type::any && operand.type != Type::null &&
               operand.type != Type::text) {
      known = operand.type;
    }
  }
  for (std::size_t index = 0; index < node.operands.size(); ++index) {
    if (passes_on(node, index)) expect(node.operands[index], known);
  }
  node.type = shared_type(node);
  return node;
}

Node NodeBuilder::finish(Node root, Expression::Use use) {
  if (use == Expression::Use::condition) return as_condition(std::move(root));
  if (use == Expression::Use::number) expect(root, Type::number);
  mark_sources(root, &Reference::is_passed_on);
  return root;
}

void NodeBuilder::expect(Node& node, Type type, bool converts) {
  if (type == Type::any) return;
  if (type == Type::number || type == Type::integer) mark_sources(node, &Reference::is_number);
  if (is_constant(node) && node.type == Type::text && type == Type::boolean) node.type = Type::any;
  if (!may_convert(node.type, type)) {
    throw ExpressionError(node.offset,
                          fmt::format("`{}` is {}, not {}", node.text, describe(node.type), describe(type)),
                          conversion_hint(node.type, type));
  }
  if (!is_constant(node) || node.value.is_null()) return;
  Converter converter(times_);
  const Scalar converted = converter.convert(node.constant(), type);
  if (converted.is_null()) {
    throw ExpressionError(node.offset, fmt::format("`{}` is not {}", node.text, describe(type)),
                          conversion_hint(node.type, type));
  }
  if (!converts) return;
  node.set_constant(converted);
  node.type = type == Type::integer ? Type::number : type;
}

void NodeBuilder::expect_alike(Node& call) {
  const auto has = [&](Type type) {
    return std::ranges::find(call.operands, type, &Node::type) != call.operands.end();
  };
  if (const auto list = std::ranges::find(call.operands, Type::list, &Node::type);
      list != call.operands.end()) {
    throw ExpressionError(list->offset, fmt::format("`{}` is a list, which cannot be compared", list->text),
                          conversion_hint(Type::list, Type::any));
  }
  const Type type = has(Type::time)      ? Type::time
                    : has(Type::number)  ? Type::number
                    : has(Type::boolean) ? Type::boolean
                                         : Type::any;
  if (has(Type::text)) call.order = Comparison::text_order;
  for (Node& operand : call.operands) {
    operand.needed = type;
    expect(operand, type);
  }
}

/// The result's values are all booleans or null.
Node NodeBuilder::as_condition(Node node) {
  if (node.type == Type::boolean) return node;
  Spelling spelling{node.text, node.offset, node.precedence};
  std::vector<Node> operands;
  operands.push_back(std::move(node));
  return call(find_operator("condition"), std::move(operands), std::move(spelling));
}

void NodeBuilder::prepare(Node& call) const {
  std::vector<Scalar> arguments(1);
  for (const Node& operand : std::span(call.operands).subspan(1)) {
    refuse_quoted_pattern(operand, references_);
    if (!is_constant(operand) || operand.value.is_null()) return;
    arguments.push_back(operand.constant());
  }
  Converter converter(times_);
  Call trial{converter, arguments};
  call.prepared.emplace(call.function->prepare(trial));
  if (trial.refusal.empty()) return;
  const Node& refused = call.operands[trial.refused];
  throw ExpressionError(refused.offset, describe_flaw(refused, arguments[trial.refused], trial.refusal), "");
}

void NodeBuilder::fold(Node& node) const {
  if (!std::ranges::all_of(node.operands, is_constant)) return;
  Evaluator evaluator({}, times_);
  Evaluator::Flaws flaws;
  const Evaluator::Values values = evaluator.evaluate(node, select_all(1), flaws);
  if (!flaws.empty()) throw ExpressionError(node.offset, flaws.begin()->second, "");
  node.set_constant(values[0]);
  node.kind = Node::Kind::constant;
  node.operands.clear();
}

/// Marks the references whose values may be the node's own.
void NodeBuilder::mark_sources(const Node& node, bool Reference::*mark) {
  if (node.kind == Node::Kind::reference) references_[node.reference].*mark = true;
  for (std::size_t index = 0; index < node.operands.size(); ++index) {
    if (passes_on(node, index)) mark_sources(node.operands[index], mark);
  }
}

}  // namespace tidegate::sql
