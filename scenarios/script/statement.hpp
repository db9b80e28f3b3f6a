#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace tidegate {

/// A piece of a script and its place. It points into the script's text.
struct Word {
  std::string_view text;
  int line = 0;
  int column = 0;

  Word part(std::size_t offset, std::size_t count = std::string_view::npos) const {
    return {text.substr(offset, count), line, column + static_cast<int>(offset)};
  }
};

/// `name(first, second)`.
struct Call {
  Word name;
  std::vector<Word> arguments;
};

/// The words of one statement, read from the front. Every fault is a UsageError that names its place.
class Statement {
 public:
  /// `file` and `text` must outlive the result. An indented line goes on with the statement above it.
  static std::vector<Statement> split(const std::string& file, std::string_view text);

  bool done() const { return next_ == words_.size(); }
  /// At the end, an empty word just past the last.
  Word peek() const;
  /// `what` says what is missing if there is none.
  Word take(std::string_view what);
  bool accept(std::string_view keyword);
  /// Takes one of the keywords.
  std::string_view choose(const std::vector<std::string_view>& keywords);
  /// Refuses what is left.
  void finish() const;

  /// The words from the next on, in one line.
  std::string rest() const;

  /// Each reads a word, which need not be one of this statement's own.
  std::size_t one_of(Word word, std::string_view what, const std::vector<std::string_view>& known) const;
  Duration duration(Word word) const;
  Duration positive_duration(Word word) const;
  double number(Word word) const;
  std::int64_t integer(Word word, std::int64_t least, std::int64_t greatest) const;
  double share(Word word) const;
  /// Whether the word has the form of a call.
  static bool is_call(Word word);
  Call call(Word word) const;

  [[noreturn]] void fail(Word word, std::string_view cause, std::string_view hint = {}) const;

 private:
  explicit Statement(const std::string& file) : file_(&file) {}

  /// The length of the word that starts `rest`: it ends at a delimiter outside quotes and brackets.
  std::size_t measure(Word rest, std::string_view delimiters) const;

  const std::string* file_;
  std::vector<Word> words_;
  std::size_t next_ = 0;
};

}  // namespace tidegate
