#pragma once

#include <any>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/expression/functions.hpp"

namespace tidegate::sql {

/// How tightly an operator holds its operands, loosest first.
enum class Precedence : std::uint8_t {
  disjunction,
  conjunction,
  negation,
  null_test,
  comparison,
  membership,
  concatenation,
  sum,
  product,
  sign,
  operand
};

/// A part of a compiled expression.
struct Node {
  enum class Kind : std::uint8_t {
    constant,
    reference,
    call,
    all,     ///< `and`
    any,     ///< `or`
    choice,  ///< `case`: conditions and results by turns, and then the result of `else`, if there is one.
    coalesce,
  };

  Scalar constant() const {
    Scalar whole = value;
    whole.text = value_text;
    return whole;
  }
  void set_constant(const Scalar& given) {
    value_text = std::string(given.text);
    value = given;
    value.text = {};
  }

  Kind kind = Kind::constant;
  Type type = Type::any;  ///< What is known of its values before any is read.
  std::vector<Node> operands;
  Type needed = Type::any;  ///< The type that the node above converts its values to.

  Scalar value;  ///< Of a constant, without its text.
  std::string value_text;
  std::size_t reference = 0;
  const Function* function = nullptr;
  Comparison order = Comparison::order;
  std::optional<std::any> prepared;  ///< Absent if it differs from row to row.

  std::string text;  ///< Its canonical spelling.
  Precedence precedence = Precedence::operand;
  std::size_t offset = 0;
  std::size_t depth = 1;
  bool is_quoted = false;  ///< It is a name that was written in double quotes.
};

}  // namespace tidegate::sql
