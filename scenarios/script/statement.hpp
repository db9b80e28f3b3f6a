#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace tidegate {

/// A word of a script and its location. It points into the script's text.
struct Token {
  std::string_view text;
  int line = 0;
  int column = 0;

  Token part(std::size_t offset, std::size_t count = std::string_view::npos) const {
    return {text.substr(offset, count), line, column + static_cast<int>(offset)};
  }
};

/// A token of the form `name(first, second)`.
struct Call {
  Token name;
  std::vector<Token> arguments;
};

/// The words of one statement, consumed from the front. Every error is a UsageError that gives its location.
class Statement {
 public:
  /// Splits a script into statements. An indented line continues the statement above it. `file` and `text`
  /// must outlive the result.
  static std::vector<Statement> split(const std::string& file, std::string_view text);

  bool done() const { return next_ == words_.size(); }
  /// The next word. At the end, an empty word located just past the last one.
  Token peek() const;
  /// Takes the next word. `what` describes it for the error if there is none.
  Token take(std::string_view what);
  bool accept(std::string_view keyword);
  /// Takes one of the keywords.
  std::string_view choose(const std::vector<std::string_view>& keywords);
  /// Throws if any words are left.
  void finish() const;

  /// The remaining words, on one line.
  std::string rest() const;

  /// Each of these parses a word, which need not be one of this statement's own.
  std::size_t one_of(Token word, std::string_view what, const std::vector<std::string_view>& known) const;
  Duration duration(Token word) const;
  Duration positive_duration(Token word) const;
  double number(Token word) const;
  std::int64_t integer(Token word, std::int64_t least, std::int64_t greatest) const;
  double share(Token word) const;
  /// Whether the word has the form of a call.
  static bool is_call(Token word);
  Call call(Token word) const;

  [[noreturn]] void fail(Token word, std::string_view cause, std::string_view hint = {}) const;

 private:
  explicit Statement(const std::string& file) : file_(&file) {}

  /// The length of the word that starts `rest`: it ends at a delimiter outside quotes and brackets.
  std::size_t measure(Token rest, std::string_view delimiters) const;

  const std::string* file_;
  std::vector<Token> words_;
  std::size_t next_ = 0;
};

}  // namespace tidegate
