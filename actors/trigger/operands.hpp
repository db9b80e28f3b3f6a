#pragma once

#include <deque>

#include "actors/trigger/held_batch.hpp"
#include "messages/conclusions.hpp"
#include "plan/trigger_program.hpp"

namespace tidegate {

/// Gives expressions the values of some held triggers, as columns with a row for each of them.
class Operands {
 public:
  /// All must outlive it. `conclusions` may be filled in between calls.
  Operands(const HeldBatch& held, SelectionView rows, const Conclusions& conclusions)
      : held_(held), rows_(rows), conclusions_(conclusions) {}

  ExpressionResult evaluate(const BoundExpression& bound);
  /// The result lasts as long as this does.
  ExpressionInput read(const Operand& operand);

 private:
  template <class ValueOf>
  ExpressionInput make(ValueOf value_of);
  ExpressionInput select(const Column& column, const Bytes& bytes);
  ExpressionInput read_value(const Operand& operand);

  const HeldBatch& held_;
  SelectionView rows_;
  const Conclusions& conclusions_;
  std::deque<ColumnBatch> made_;
  Bytes spare_;
};

}  // namespace tidegate
