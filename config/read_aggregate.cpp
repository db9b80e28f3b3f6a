#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/did_you_mean.hpp"
#include "base/trim.hpp"
#include "config/read_expression.hpp"
#include "plan/expression/field_names.hpp"
#include "plan/expression/scalar.hpp"

namespace tidegate {
namespace {

constexpr std::string_view aggregate_blanks = " \t\r\n";

/// The place of the first of these bytes that is outside brackets, quotes and comments.
std::size_t find_outermost(std::string_view text, std::string_view bytes) {
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (depth == 0 && bytes.find(text[at]) != std::string_view::npos) return at;
    depth += text[at] == '(' ? 1 : text[at] == ')' ? -1 : 0;
    // A quote that is never closed may be a part of a field's name.
    const char closer = text[at] == '\'' || text[at] == '"' ? text[at]
                        : text.substr(at, 2) == "--"        ? '\n'
                                                            : '\0';
    if (closer != '\0' && text.find(closer, at + 1) != std::string_view::npos) at = text.find(closer, at + 1);
  }
  return std::string_view::npos;
}

/// Takes a word, in any case, and the blanks around it off the front.
bool take_keyword(std::string_view& text, std::string_view word) {
  text = trimmed(text, aggregate_blanks);
  if (absl::AsciiStrToLower(std::string(text.substr(0, word.size()))) != word) return false;
  const std::string_view rest = text.substr(word.size());
  if (!rest.empty() && (absl::ascii_isalnum(static_cast<unsigned char>(rest.front())) || rest.front() == '_'))
    return false;
  text = trimmed(rest, aggregate_blanks);
  return true;
}

/// Whether text that is no expression can only be meant as one field, such as `unit price` or `speed (km/h)`.
bool is_unquoted_name(std::string_view text) {
  if (text.ends_with(')')) text = text.substr(0, text.find(" ("));
  if (text.find_first_of("+-*/%|&=<>!'\"(),$[") != std::string_view::npos) return false;
  const std::string words = fmt::format(" {} ", absl::AsciiStrToLower(std::string(text)));
  return text.find(' ') == std::string_view::npos ||
         std::ranges::none_of(
             std::array{" and ", " or ", " not ", " is ", " case ", " when ", " like ", " between "},
             [&](const char* word) { return words.find(word) != std::string::npos; });
}

/// Reads `name(argument [, number]) [filter (where condition)]`. Each error is thrown as an ExpressionError,
/// with its offset in the whole text.
class AggregateParser {
 public:
  AggregateParser(std::string_view text, const TimeRules& times) : text_(text), times_(times) {}

  void parse(Aggregate& aggregate) {
    const std::size_t open = text_.find('(');
    const std::size_t length =
        open == std::string_view::npos ? open : find_outermost(text_.substr(open + 1), ")");
    if (length == std::string_view::npos) refuse_form(text_);
    const std::string_view inside = text_.substr(open + 1, length);
    const std::string_view filter = find_filter(text_.substr(open + length + 2));
    const std::size_t comma = std::min(find_outermost(inside, ","), inside.size());
    const std::string_view argument = trimmed(inside.substr(0, comma), aggregate_blanks);
    aggregate.function = read_function(trimmed(text_.substr(0, open), aggregate_blanks));
    aggregate.field = read_argument(aggregate.function, argument);
    aggregate.parameter = read_parameter(aggregate.function, inside.substr(comma));
    if (filter.empty()) return;
    const std::string_view computed = expression_of_field(aggregate.field);
    const std::string value = aggregate.field.empty() ? "1"
                              : computed.empty()      ? spell_name(aggregate.field)
                                                      : std::string(computed);
    const std::string whole = fmt::format(
        "case when {} then {} end", compile(filter, Expression::Use::condition).canonical_text(), value);
    aggregate.field =
        field_of_expression(compile_over_record(whole, times_, Expression::Use::value).canonical_text());
  }

 private:
  std::size_t offset_of(std::string_view part) const {
    return static_cast<std::size_t>(part.data() - text_.data());
  }
  [[noreturn]] void refuse(std::string_view part, const std::string& cause, std::string hint) const {
    throw ExpressionError(offset_of(part), cause, std::move(hint));
  }
  [[noreturn]] void refuse_form(std::string_view part) const {
    refuse(part, fmt::format("`{}` is not an aggregate", trimmed(text_, aggregate_blanks)),
           R"x(write one function, like "sum(amount)" or "count() filter (where amount < 2)")x");
  }

  Expression compile(std::string_view part, Expression::Use use) const {
    try {
      return compile_over_record(part, times_, use);
    } catch (ExpressionError& error) {
      error.offset += offset_of(part);
      throw;
    }
  }

  /// The condition in what follows the call. Empty if nothing does.
  std::string_view find_filter(std::string_view rest) const {
    if (trimmed(rest, aggregate_blanks).empty()) return {};
    if (!take_keyword(rest, "filter") || !rest.starts_with('(') ||
        find_outermost(rest.substr(1), ")") != rest.size() - 2)
      refuse_form(rest);
    std::string_view condition = rest.substr(1, rest.size() - 2);
    if (!take_keyword(condition, "where") || condition.empty()) refuse_form(condition);
    return condition;
  }

  AggregateFunction read_function(std::string_view written) {
    name_ = absl::AsciiStrToLower(std::string(written));
    const std::vector<std::string_view> functions(aggregate_function_names.begin(),
                                                  aggregate_function_names.end());
    const auto found = std::ranges::find(functions, name_);
    if (found != functions.end()) return static_cast<AggregateFunction>(found - functions.begin());
    refuse(written, fmt::format("unknown aggregate function `{}`", written),
           did_you_mean(name_ == "mean" || name_ == "average" ? "avg" : name_, functions));
  }

  std::string read_argument(AggregateFunction function, std::string_view argument) const {
    using enum AggregateFunction;
    if (argument.empty() || argument == "*") {
      if (function == count) return {};
      refuse(argument, fmt::format("`{}` needs a field", name_), fmt::format("write \"{}(amount)\"", name_));
    }
    if (std::string_view rest = argument; argument.find(' ') == 8 && take_keyword(rest, "distinct")) {
      refuse(argument, fmt::format("`{}` is not an aggregate", trimmed(text_, aggregate_blanks)),
             fmt::format("did you mean `distinct({})`?", rest));
    }
    const bool takes_any = function == count || function == distinct || function == min || function == max ||
                           function == first || function == last;
    try {
      const Expression expression =
          compile(argument, takes_any ? Expression::Use::value : Expression::Use::number);
      const bool is_field =
          expression.is_name() && expression.references().front().kind == Reference::Kind::field;
      return is_field ? expression.references().front().name
                      : field_of_expression(expression.canonical_text());
    } catch (const ExpressionError&) {
      if (!is_unquoted_name(argument)) throw;
      return std::string(argument);
    }
  }

  /// `rest` is empty, or starts with the comma.
  std::string read_parameter(AggregateFunction function, std::string_view rest) const {
    constexpr std::string_view quantile_hint = R"x(write it like "quantile(amount, 0.95)")x";
    const bool is_quantile = function == AggregateFunction::quantile;
    if (rest.empty()) {
      if (is_quantile) refuse(rest, "`quantile` needs a number from 0 to 1", std::string(quantile_hint));
      return {};
    }
    const std::string_view written = trimmed(rest.substr(1), aggregate_blanks);
    const sql::Scalar number = sql::parse_number(written);
    if (is_quantile) {
      if (!number.is_null() && number.to_double() >= 0 && number.to_double() <= 1)
        return fmt::format("{}", std::abs(number.to_double()));
      refuse(written, fmt::format("`{}` is not a number from 0 to 1", written), std::string(quantile_hint));
    }
    if (function != AggregateFunction::last && function != AggregateFunction::distinct)
      refuse(written, fmt::format("`{}` takes one argument", name_),
             R"(a name with a comma goes in "double quotes")");
    const int most = function == AggregateFunction::last ? 1000 : 1'000'000'000;
    if (number.type != sql::Type::integer || number.integer < 1 || number.integer > most) {
      refuse(written, fmt::format("`{}` is not a whole number from 1 to {}", written, most),
             fmt::format("write it like \"{}(card, 5)\"", name_));
    }
    return std::to_string(static_cast<int>(number.integer));
  }

  std::string_view text_;
  const TimeRules& times_;
  std::string name_;
};

}  // namespace

Aggregate read_aggregate(const TableReader& table, const Setting& entry, const TimeRules& times) {
  Aggregate aggregate{.name = entry.name};
  const std::string text = table.text_of(entry);
  try {
    if (!text.empty()) AggregateParser(text, times).parse(aggregate);
  } catch (const ExpressionError& error) {
    add_expression_error(table, entry, error);
  }
  return aggregate;
}

}  // namespace tidegate
