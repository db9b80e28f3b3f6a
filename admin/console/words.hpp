#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tidegate::console {

struct Word {
  std::string text;
  bool is_literal = false;  ///< The word was quoted, so it is never an option such as `at` or `limit`.
};

/// Splits at spaces. A word may be in single quotes, or be a JSON string. Throws a UsageError.
std::vector<Word> split_words(std::string_view line);

/// Makes `text` printable, and quotes it if `split_words` would not otherwise give it back.
std::string as_word(std::string_view text);

}  // namespace tidegate::console
