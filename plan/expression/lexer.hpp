#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tidegate::sql {

struct Token {
  enum class Kind : std::uint8_t { end, number, text, name, variable, keyword, symbol };

  bool is(std::string_view word) const {
    return (kind == Kind::keyword || kind == Kind::symbol) && value == word;
  }

  Kind kind = Kind::end;
  std::size_t offset = 0;
  std::string_view written;
  /// Without quotes. A keyword is in lower case, a name is its dotted path, and a variable is its first part.
  std::string value;
  std::string path;  ///< The further parts of a variable.
};

/// The last token is an `end`. Throws an ExpressionError.
std::vector<Token> split_tokens(std::string_view text);

/// One part of a name, in double quotes if it needs them.
std::string spell_part(std::string_view part);
/// With the quote before and after it, and doubled inside.
std::string enquote(std::string_view text, char quote);

}  // namespace tidegate::sql
