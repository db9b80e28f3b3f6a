#include "plan/expression/parser.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/json_text.hpp"
#include "plan/expression/function_names.hpp"
#include "plan/expression/lexer.hpp"

namespace tidegate::sql {
namespace {

struct Infix {
  std::string_view word;
  Precedence precedence;
};

constexpr std::array<Infix, 19> infixes{{
    {"or", Precedence::disjunction},
    {"and", Precedence::conjunction},
    {"is", Precedence::null_test},
    {"=", Precedence::comparison},
    {"!=", Precedence::comparison},
    {"<", Precedence::comparison},
    {"<=", Precedence::comparison},
    {">", Precedence::comparison},
    {">=", Precedence::comparison},
    {"not", Precedence::membership},
    {"in", Precedence::membership},
    {"like", Precedence::membership},
    {"between", Precedence::membership},
    {"||", Precedence::concatenation},
    {"+", Precedence::sum},
    {"-", Precedence::sum},
    {"*", Precedence::product},
    {"/", Precedence::product},
    {"%", Precedence::product},
}};

Precedence above(Precedence precedence) {
  return static_cast<Precedence>(static_cast<unsigned>(precedence) + 1);
}

/// The node's text, in brackets if it holds together less tightly than `least`.
std::string operand_text(const Node& node, Precedence least) {
  return node.precedence < least ? fmt::format("({})", node.text) : node.text;
}

std::string list_text(std::span<const Node> nodes) {
  std::string text;
  for (const Node& node : nodes) text.append(text.empty() ? "" : ", ").append(node.text);
  return text;
}

template <class... Nodes>
std::vector<Node> list_of(Nodes... nodes) {
  std::vector<Node> list;
  (list.push_back(std::move(nodes)), ...);
  return list;
}

/// Climbs by precedence, and spells each node with the fewest brackets that keep its meaning.
class Parser {
 public:
  Parser(std::string_view text, NodeBuilder& builder) : tokens_(split_tokens(text)), builder_(builder) {}

  Node parse_whole() {
    Node root = parse();
    if (peek().kind != Token::Kind::end) refuse("an operator");
    return root;
  }

 private:
  const Token& peek() const { return tokens_[next_]; }
  const Token& take() { return tokens_[peek().kind == Token::Kind::end ? next_ : next_++]; }
  bool take(std::string_view word) { return peek().is(word) && (take(), true); }
  void require(std::string_view word) {
    if (!take(word)) refuse(fmt::format("`{}`", word));
  }

  [[noreturn]] void refuse(std::string_view expected) const {
    const Token& found = peek();
    if (found.kind == Token::Kind::end)
      throw ExpressionError(found.offset, "the expression ends too soon",
                            fmt::format("expected {}", expected));
    const bool may_be_name =
        found.kind == Token::Kind::keyword ? expected == "a value" : found.kind == Token::Kind::name;
    throw ExpressionError(
        found.offset, fmt::format("unexpected `{}`", found.written),
        fmt::format(
            "expected {}{}", expected,
            may_be_name ? R"(; a name that is a keyword or has spaces goes in "double quotes")" : ""));
  }

  Node parse(Precedence least = Precedence::disjunction) {
    // A level of the tree takes at most two calls: one for an operand, and one for its brackets.
    if (++calls_ > 2 * Expression::max_depth) throw too_deep(peek().offset);
    Node left = parse_prefix();
    for (bool has_compared = false;;) {
      const auto infix = std::ranges::find_if(infixes, [&](const Infix& one) { return peek().is(one.word); });
      if (infix == infixes.end() || infix->precedence < least) break;
      const bool compares = infix->precedence == Precedence::comparison;
      if (std::exchange(has_compared, compares) && compares)
        throw ExpressionError(peek().offset, "comparisons cannot be chained", "join them with `and`");
      left = parse_infix(std::move(left), infix->precedence);
    }
    --calls_;
    return left;
  }

  Node parse_infix(Node left, Precedence precedence) {
    if (precedence == Precedence::membership) return parse_membership(std::move(left));
    const std::string& word = take().value;
    if (word == "is") return parse_null_test(std::move(left));
    Node right = parse(above(precedence));
    if (precedence > Precedence::conjunction)
      return join(word, precedence, std::move(left), std::move(right));
    return builder_.combine(word == "and" ? Node::Kind::all : Node::Kind::any, std::move(left),
                            std::move(right));
  }

  Node join(std::string_view word, Precedence precedence, Node left, Node right) {
    const Precedence of_left = precedence == Precedence::comparison ? above(precedence) : precedence;
    Spelling spelling{
        fmt::format("{} {} {}", operand_text(left, of_left), word, operand_text(right, above(precedence))),
        left.offset, precedence};
    return builder_.call(find_operator(word), list_of(std::move(left), std::move(right)),
                         std::move(spelling));
  }

  Node call_or_negate(std::string_view name, bool is_negated, std::vector<Node> operands,
                      const Spelling& spelling) {
    Node node = builder_.call(find_operator(name), std::move(operands), spelling);
    if (!is_negated) return node;
    return builder_.call(find_operator("not"), list_of(std::move(node)), spelling);
  }

  Node parse_null_test(Node left) {
    const bool is_negated = take("not");
    require("null");
    const Spelling spelling{
        operand_text(left, Precedence::null_test) + (is_negated ? " is not null" : " is null"), left.offset,
        Precedence::null_test};
    return call_or_negate("is null", is_negated, list_of(std::move(left)), spelling);
  }

  Node parse_membership(Node left) {
    constexpr Precedence inner = Precedence::concatenation;
    const bool is_negated = take("not");
    if (!peek().is("in") && !peek().is("like") && !peek().is("between")) refuse("`in`, `like` or `between`");
    const std::string& word = take().value;
    Spelling spelling{fmt::format("{} {}{} ", operand_text(left, inner), is_negated ? "not " : "", word),
                      left.offset, Precedence::membership};
    std::vector<Node> operands = list_of(std::move(left));
    if (word == "in") {
      require("(");
      parse_list(operands);
      spelling.text += fmt::format("({})", list_text(std::span(operands).subspan(1)));
    } else {
      spelling.text += operand_text(operands.emplace_back(parse(inner)), inner);
    }
    if (word == "between") {
      require("and");
      spelling.text.append(" and ").append(operand_text(operands.emplace_back(parse(inner)), inner));
    }
    return call_or_negate(word, is_negated, std::move(operands), spelling);
  }

  /// Reads up to and with the closing bracket.
  void parse_list(std::vector<Node>& nodes) {
    do {
      nodes.push_back(parse());
    } while (take(","));
    if (!take(")")) refuse("`,` or `)`");
  }

  Node parse_prefix() {
    const std::size_t offset = peek().offset;
    if (take("not")) {
      Node operand = parse(Precedence::negation);
      Spelling spelling{"not " + operand_text(operand, Precedence::negation), offset, Precedence::negation};
      return builder_.call(find_operator("not"), list_of(std::move(operand)), std::move(spelling));
    }
    if (!peek().is("-") && !peek().is("+")) return parse_operand();
    const std::string& sign = take().value;
    Node operand = parse(Precedence::sign);
    Spelling spelling{sign + operand_text(operand, Precedence::operand), offset, Precedence::sign};
    return builder_.call(find_operator("unary " + sign), list_of(std::move(operand)), std::move(spelling));
  }

  Node parse_operand() {
    const Token& token = peek();
    if (take("(")) {
      Node inner = parse();
      require(")");
      return inner;
    }
    if (take("case")) return parse_case(token.offset);
    if (take("cast")) return parse_cast(token.offset);
    if (take("null")) return NodeBuilder::constant({}, {token.value, token.offset});
    if (take("true") || take("false"))
      return NodeBuilder::constant(Scalar::of_boolean(token.is("true")), {token.value, token.offset});
    switch (token.kind) {
      case Token::Kind::number:
        return number_of(take());
      case Token::Kind::text:
        return text_of(take().value, token.offset);
      case Token::Kind::variable:
        return parse_elements(variable_of(take()));
      case Token::Kind::name:
        take();
        return take("(") ? parse_call(token) : parse_elements(field_of(token));
      default:
        refuse("a value");
    }
  }

  static Node number_of(const Token& token) {
    Scalar number = parse_number(token.value);
    if (number.is_null())
      throw ExpressionError(token.offset, fmt::format("`{}` is too large", token.value),
                            "the limit is about 1e308");
    if (is_json_number(token.value) && token.value.find_first_of("eE") == std::string::npos)
      number.text = token.value;
    return NodeBuilder::constant(number, {token.value, token.offset});
  }

  static Node text_of(std::string_view text, std::size_t offset) {
    return NodeBuilder::constant(Scalar::of_text(text), {enquote(text, '\''), offset});
  }

  Node field_of(const Token& token) {
    Node node = builder_.reference({.name = token.value, .offset = token.offset}, spell_name(token.value));
    node.is_quoted = token.written.starts_with('"');
    return node;
  }

  Node variable_of(const Token& token) {
    const bool has_path = !token.path.empty();
    std::string text = fmt::format("${}{}{}", spell_part(token.value), has_path ? "." : "",
                                   has_path ? spell_name(token.path) : "");
    Reference named{Reference::Kind::variable, token.value, token.path, token.offset};
    if (token.value == "time" && !has_path) {
      named.kind = Reference::Kind::time;
    } else if (token.value == "kafka_key" || token.value == "kafka_headers") {
      named = {.name = fmt::format("${}{}{}", token.value, has_path ? "." : "", token.path),
               .offset = token.offset};
    }
    return builder_.reference(std::move(named), std::move(text));
  }

  /// Reads what may follow a name: `[]`, and the path inside each element.
  Node parse_elements(Node list) {
    if (!take("[]")) return list;
    Spelling spelling{list.text + "[]", list.offset};
    std::string path;
    if (take(".")) {
      if (peek().kind != Token::Kind::name && peek().kind != Token::Kind::keyword) refuse("a name");
      const Token& name = take();
      path = name.kind == Token::Kind::name ? name.value : std::string(name.written);
      spelling.text.append(".").append(spell_name(path));
    }
    if (peek().is("[]"))
      throw ExpressionError(peek().offset, "a list inside a list cannot be read",
                            "write `[]` once in a name");
    Node member = text_of(path, list.offset);
    return builder_.call(find_operator("[]"), list_of(std::move(list), std::move(member)),
                         std::move(spelling));
  }

  Node parse_call(const Token& token) {
    const std::string name = absl::AsciiStrToLower(std::string(token.written));
    if (name == "status" || name == "as_of") return parse_answer_field(name);
    const Function* function = name == "coalesce" ? nullptr : &find_function(name, token.offset);
    std::vector<Node> arguments;
    if (function == nullptr || !take(")")) parse_list(arguments);
    Spelling spelling{fmt::format("{}({})", name, list_text(arguments)), token.offset};
    if (function == nullptr)
      return builder_.branch(Node::Kind::coalesce, std::move(arguments), std::move(spelling));
    return builder_.call(*function, std::move(arguments), std::move(spelling));
  }

  Node parse_answer_field(const std::string& function) {
    const Token& need = take();
    if (need.kind != Token::Kind::variable || !need.path.empty()) {
      throw ExpressionError(need.offset, fmt::format("`{}` takes the name of a need", function),
                            fmt::format("write it like `{}($card)`", function));
    }
    require(")");
    const auto kind = function == "status" ? Reference::Kind::status : Reference::Kind::as_of;
    return builder_.reference({.kind = kind, .name = need.value, .offset = need.offset},
                              fmt::format("{}(${})", function, spell_part(need.value)));
  }

  Node parse_cast(std::size_t offset) {
    require("(");
    Node operand = parse();
    require("as");
    if (peek().kind != Token::Kind::name) refuse("a type");
    const Token& type = take();
    const Function& cast = find_cast(absl::AsciiStrToLower(type.value), type.offset);
    require(")");
    Spelling spelling{fmt::format("cast({} as {})", operand.text, cast.name), offset};
    return builder_.call(cast, list_of(std::move(operand)), std::move(spelling));
  }

  /// `case x when 1` becomes `case when x = 1`.
  Node parse_case(std::size_t offset) {
    const std::optional<Node> subject = peek().is("when") ? std::nullopt : std::optional(parse());
    std::vector<Node> operands;
    std::string text = "case";
    require("when");
    do {
      Node condition = subject ? join("=", Precedence::comparison, *subject, parse()) : parse();
      text.append(" when ").append(operands.emplace_back(std::move(condition)).text);
      require("then");
      text.append(" then ").append(operands.emplace_back(parse()).text);
      if (text.size() > Expression::max_length) throw too_long();
    } while (take("when"));
    if (take("else")) text.append(" else ").append(operands.emplace_back(parse()).text);
    require("end");
    return builder_.branch(Node::Kind::choice, std::move(operands), {text + " end", offset});
  }

  std::vector<Token> tokens_;
  NodeBuilder& builder_;
  std::size_t next_ = 0;
  std::size_t calls_ = 0;
};

}  // namespace

Node parse_expression(std::string_view text, NodeBuilder& builder) {
  if (text.size() > Expression::max_length) throw too_long();
  return Parser(text, builder).parse_whole();
}

}  // namespace tidegate::sql
