#pragma once

#include <string>
#include <vector>

#include "plan/expression/expression.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// Where the values of one of an expression's references come from.
struct Operand {
  enum class Kind : std::uint8_t { field, time, value, status, as_of, derived, degraded };

  Kind kind = Kind::field;
  std::size_t index = 0;   ///< Into `TriggerProgram::fields`, or the trigger's needs, or its `derive`.
  std::size_t column = 0;  ///< For a `value`: the column of the need's answers.
  std::string path;        ///< What is left of the name, which leads into an object.
  std::string name;        ///< For a `value`: all of its name within the answer's `values`.
  std::string spelling;    ///< As an expression has it.
};

struct BoundExpression {
  Expression expression;
  std::vector<Operand> operands;  ///< For each reference.
  /// The needs whose answers it rests on, through derived values too. They are in order.
  std::vector<std::size_t> needs;
  bool reads_degraded = false;  ///< Likewise through derived values.
};

/// A need whose key comes from other answers or from a list.
struct DeferredNeed {
  struct Part {
    BoundExpression value;
    bool is_list = false;
  };

  std::size_t need = 0;
  std::vector<Part> key;  ///< With the slice first, if there is one.
  std::vector<Part> match;
  std::vector<std::size_t> upstream;  ///< The needs that its key comes from.
};

/// Says which of a trigger's settings an error is in.
struct ProgramError : ExpressionError {
  enum class Setting : std::uint8_t { key, derive, rule };

  ProgramError(const ExpressionError& error, Setting in, std::size_t number)
      : ExpressionError(error), setting(in), index(number) {}

  Setting setting;
  std::size_t index;  ///< Of the need, the derived value or the rule.
};

/// What a router computes for one trigger, with every name resolved: the keys of deferred needs, derived
/// values and rules. Needs are numbered within the trigger.
struct TriggerProgram {
  /// Throws a ProgramError for an unknown name or a cycle.
  TriggerProgram(const Plan& plan, const TriggerPlan& trigger);

  std::vector<std::string> fields;        ///< The fields of the record that it reads.
  std::vector<DeferredNeed> deferred;     ///< Each after those that its key comes from.
  std::vector<bool> is_list;              ///< For each need.
  std::vector<BoundExpression> derived;   ///< In the order written.
  std::vector<std::size_t> derive_order;  ///< Each after those that it reads.
  std::vector<BoundExpression> rules;
};

/// Whether a part of a need's key is `$NEED.VALUE`, and no field.
bool names_answer(std::string_view part);
bool names_list(std::string_view part);
bool is_deferred(const NeedPlan& need);

/// Whether the trigger's decisions have `rules` and a `verdict`.
inline bool has_verdicts(const TriggerPlan& trigger) {
  return !trigger.rules.empty() || !trigger.otherwise.empty();
}

}  // namespace tidegate
