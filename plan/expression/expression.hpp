#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/column.hpp"
#include "base/time.hpp"

namespace tidegate {

namespace sql {
struct Node;
}

/// Why a text is no expression. `what` gives the cause.
struct ExpressionError : std::runtime_error {
  ExpressionError(std::size_t at, const std::string& cause, std::string remedy)
      : std::runtime_error(cause), offset(at), hint(std::move(remedy)) {}

  std::size_t offset;  ///< In bytes from the start of the text.
  std::string hint;
};

/// A name that an expression reads.
struct Reference {
  enum class Kind : std::uint8_t {
    field,     ///< `name` is a dotted path. Of `items[].sku` it is `items`.
    time,      ///< `$time`. Its column holds nanoseconds as integers.
    variable,  ///< `$name`, or `$name.path`.
    status,    ///< `status($name)`. Its column holds text.
    as_of,     ///< `as_of($name)`. Its column is like that of `$time`.
  };

  Kind kind = Kind::field;
  std::string name;
  std::string path;
  std::size_t offset = 0;     ///< Where the text first has it.
  bool is_number = false;     ///< Some part of the expression needs it to be a number.
  bool is_passed_on = false;  ///< Its value may be the expression's result, as in `coalesce`.
};

/// The values of one reference. The column may be longer than the rows that are evaluated.
struct ExpressionInput {
  const Column* column = nullptr;
  const Bytes* bytes = nullptr;
  /// If it is itself a result, its flaws. They pass to the rows in which it is read.
  const std::map<std::size_t, std::string>* flaws = nullptr;
};

struct ExpressionResult {
  /// Whether the row's value is `true`.
  bool is_true(std::size_t row) const {
    return values.kind(row) == ValueKind::json && bytes[values.span(row)] == "true";
  }

  Column values;  ///< Booleans and lists are JSON, and times are RFC 3339 text. None is `bad`.
  Bytes bytes;
  /// The rows in which a value had the wrong type and counted as null, each with a sentence that names it.
  std::map<std::size_t, std::string> flaws;
};

/// A compiled expression. It is immutable and cheap to copy, and any thread may evaluate it.
class Expression {
 public:
  /// A condition must be a boolean. A number is refused if it can be seen to be none, but is not converted.
  enum class Use : std::uint8_t { value, condition, number };

  static constexpr std::size_t max_length = 65'536;  ///< In bytes.
  static constexpr std::size_t max_depth = 100;      ///< Of operators and calls inside one another.

  /// Throws an ExpressionError. Text is read as a time by `times`.
  Expression(std::string_view text, const TimeRules& times, Use use = Use::value);

  /// The same for all spellings that differ only in spaces, brackets and the case of keywords.
  const std::string& canonical_text() const;
  /// Each name once.
  const std::vector<Reference>& references() const;
  /// Whether it is one reference and no more.
  bool is_name() const;
  /// Whether it gives only true, false or null, whatever it reads.
  bool is_boolean() const;
  /// The compiled tree, from which `expression_type` works out the type of its results.
  const sql::Node& root() const;
  /// Evaluates the first `rows` rows. There is an input for each reference.
  ExpressionResult evaluate(std::span<const ExpressionInput> inputs, std::size_t rows) const;

 private:
  struct Program;

  std::shared_ptr<const Program> program_;
};

/// A dotted path as an expression spells it: in double quotes, if it needs them.
std::string spell_name(std::string_view path);

}  // namespace tidegate
