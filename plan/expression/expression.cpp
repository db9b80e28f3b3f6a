#include "plan/expression/expression.hpp"

#include <algorithm>

#include "plan/expression/evaluator.hpp"
#include "plan/expression/parser.hpp"

namespace tidegate {

struct Expression::Program {
  Program(std::string_view text, const TimeRules& rules, Use use) : times(rules) {
    sql::NodeBuilder builder(times);
    root = builder.finish(sql::parse_expression(text, builder), use);
    references = std::move(builder.references());
  }

  TimeReader times;
  sql::Node root;
  std::vector<Reference> references;
};

Expression::Expression(std::string_view text, const TimeRules& times, Use use)
    : program_(std::make_shared<const Program>(text, times, use)) {}

const std::string& Expression::canonical_text() const {
  return program_->root.text;
}

const std::vector<Reference>& Expression::references() const {
  return program_->references;
}

bool Expression::is_name() const {
  return program_->root.kind == sql::Node::Kind::reference;
}

bool Expression::is_boolean() const {
  return program_->root.type == sql::Type::boolean;
}

const sql::Node& Expression::root() const {
  return program_->root;
}

ExpressionResult Expression::evaluate(std::span<const ExpressionInput> inputs, std::size_t rows) const {
  // So many values of each node stay in the processor's cache.
  constexpr std::size_t rows_at_once = 512;
  ExpressionResult result{.values = Column(rows)};
  const Selection all = select_all(rows);
  for (std::size_t begin = 0; begin < rows; begin += rows_at_once) {
    const SelectionView some = SelectionView(all).subspan(begin, std::min(rows_at_once, rows - begin));
    sql::Evaluator evaluator(inputs, program_->times);
    const sql::Evaluator::Values values = evaluator.evaluate(program_->root, some, result.flaws);
    for (std::size_t at = 0; at < some.size(); ++at)
      sql::store(values[at], result.values, some[at], result.bytes);
  }
  return result;
}

}  // namespace tidegate
