#include "plan/expression/function_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/did_you_mean.hpp"
#include "plan/expression/expression.hpp"

namespace tidegate::sql {
namespace {

/// What other dialects call a function or a type, and what to write for it.
constexpr std::array<std::pair<std::string_view, std::string_view>, 22> other_names{{
    {"substring", "substr"}, {"power", "pow"},      {"ceiling", "ceil"},  {"log", "log10"},
    {"ifnull", "coalesce"},  {"nvl", "coalesce"},   {"concat", "a || b"}, {"if", "case when ... end"},
    {"min", "least"},        {"max", "greatest"},   {"now", "$time"},     {"dayofweek", "isodow"},
    {"sum", "list_sum"},     {"avg", "list_avg"},   {"int", "bigint"},    {"integer", "bigint"},
    {"float", "double"},     {"decimal", "double"}, {"text", "varchar"},  {"string", "varchar"},
    {"bool", "boolean"},     {"date", "timestamp"},
}};

const Functions& named_functions() {
  static const Functions all = [] {
    Functions joined;
    for (const auto family : {number_functions, text_functions, pattern_functions, time_functions,
                              list_functions, risk_functions}) {
      for (Function& function : family()) joined.push_back(std::move(function));
    }
    return joined;
  }();
  return all;
}

const Function* find_among(const Functions& functions, std::string_view name) {
  const auto found = std::ranges::find(functions, name, &Function::name);
  return found == functions.end() ? nullptr : &*found;
}

/// `known` are the names that the parser handles itself.
const Function& find_or_refuse(const Functions& functions, std::string_view what, std::string_view name,
                               std::size_t offset, std::vector<std::string_view> known) {
  if (const Function* found = find_among(functions, name)) return *found;
  for (const Function& function : functions) {
    if (function.name != "like" && function.name != "[]") known.push_back(function.name);
  }
  const auto other = std::ranges::find_if(other_names, [&](const auto& pair) { return pair.first == name; });
  throw ExpressionError(offset, fmt::format("unknown {} `{}`", what, name),
                        other != other_names.end() ? fmt::format("did you mean `{}`?", other->second)
                                                   : did_you_mean(name, known));
}

}  // namespace

const Function& find_function(std::string_view name, std::size_t offset) {
  return find_or_refuse(named_functions(), "function", name, offset, {"coalesce", "status", "as_of"});
}

const Function& find_cast(std::string_view type, std::size_t offset) {
  static const Functions all = casts();
  return find_or_refuse(all, "type", type, offset, {});
}

const Function& find_operator(std::string_view name) {
  static const Functions all = operators();
  const Function* found = find_among(all, name);
  return found != nullptr ? *found : find_function(name, 0);
}

}  // namespace tidegate::sql
