// The target for expressions, and for the values that they are given.
#include <optional>
#include <string>
#include <vector>

#include "base/field_reader.hpp"
#include "base/utf8.hpp"
#include "plan/expression/expression.hpp"
#include "tests/fuzz/targets.hpp"

namespace tidegate::fuzz {
namespace {

std::string result_of(const Expression& expression, const Bytes& record) {
  FieldReader reader(FieldReader::Origin::outside);
  std::vector<FieldId> fields;
  fields.reserve(expression.references().size());
  for (const Reference& reference : expression.references()) fields.push_back(reader.want(reference.name));
  reader.read(record.view());
  ColumnBatch batch(fields.size(), 1);
  std::vector<ExpressionInput> inputs;
  inputs.reserve(fields.size());
  for (std::size_t column = 0; column < fields.size(); ++column) {
    const Reference::Kind kind = expression.references()[column].kind;
    if (kind == Reference::Kind::time) batch.set(column, 0, Value::of_integer(-1));
    if (kind == Reference::Kind::field) batch.set(column, 0, Value::of_json(reader[fields[column]]));
    inputs.push_back({&batch.columns[column], &batch.bytes});
  }
  const ExpressionResult result = expression.evaluate(inputs, 1);
  return result.values.value(0, result.bytes).json();
}

/// The first line is a record, and the rest an expression.
void fuzz_expression(std::string_view input) {
  const Bytes record(take_part(input));
  if (!is_utf8(input)) return;
  std::optional<Expression> expression;
  try {
    expression.emplace(input, TimeRules{});
  } catch (const ExpressionError& error) {
    return require(error.offset <= input.size(), "an error has a place in the text");
  }
  const std::string result = result_of(*expression, record);
  require(FieldReader().read(Bytes(R"({"result":)" + result + "}").view()) == nullptr,
          "a result is valid JSON");
  const Expression again(expression->canonical_text(), {});
  require(again.canonical_text() == expression->canonical_text() && result_of(again, record) == result,
          "the canonical text means the same");
}

}  // namespace

std::vector<Target> expression_targets() {
  return {{"expression", fuzz_expression}};
}

}  // namespace tidegate::fuzz
