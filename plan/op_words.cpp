#include "plan/op_words.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <utility>

namespace tidegate {

std::optional<OpWord> read_op_word(std::string_view word) {
  static constexpr std::array<std::pair<std::string_view, OpWord>, 12> words{{{"+u", OpWord::put},
                                                                              {"+i", OpWord::put},
                                                                              {"-u", OpWord::retract},
                                                                              {"-d", OpWord::erase},
                                                                              {"u", OpWord::put},
                                                                              {"c", OpWord::put},
                                                                              {"i", OpWord::put},
                                                                              {"r", OpWord::put},
                                                                              {"d", OpWord::erase},
                                                                              {"update", OpWord::put},
                                                                              {"insert", OpWord::put},
                                                                              {"delete", OpWord::erase}}};
  for (const auto& [known, meaning] : words) {
    if (std::ranges::equal(word, known, {}, absl::ascii_tolower)) return meaning;
  }
  return std::nullopt;
}

bool is_insert_word(std::string_view word) {
  constexpr std::array<std::string_view, 5> words{"+i", "c", "r", "i", "insert"};
  return std::ranges::count(words, absl::AsciiStrToLower(std::string(word))) > 0;
}

}  // namespace tidegate
