#pragma once

#include <map>
#include <string>
#include <vector>

#include "plan/expression/expression.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// What follows from the answers of some triggers, with a row for each.
struct Conclusions {
  Value derived_value(std::size_t number, std::size_t row) const {
    return derived[number].values.value(row, derived[number].bytes);
  }

  /// Empty for null.
  std::string_view verdict(const TriggerPlan& trigger, std::size_t row) const {
    for (std::size_t rule = 0; rule < rules.size(); ++rule) {
      if (rules[rule].is_true(row) && !trigger.rules[rule].shadow) return trigger.rules[rule].then;
    }
    return trigger.otherwise;
  }

  std::vector<ExpressionResult> derived;  ///< In the order of the plan, as is the next.
  std::vector<ExpressionResult> rules;
  Buffer<bool> degraded;
  std::map<std::size_t, std::string> flaws;  ///< By row: the first value that had the wrong type.
  TextColumn events;                         ///< What the decisions show. Empty if that is the whole event.
};

}  // namespace tidegate
