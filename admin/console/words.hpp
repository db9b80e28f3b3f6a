#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tidegate::console {

struct Word {
  std::string text;
  bool is_literal = false;  ///< It was quoted, so it is a name even if it reads `at` or `limit`.
};

/// Splits at spaces. A word may be in single quotes, or be a JSON string. Throws a UsageError.
std::vector<Word> split_words(std::string_view line);

/// Printable, and quoted if it has to be for `split_words` to give it back.
std::string as_word(std::string_view text);

}  // namespace tidegate::console
