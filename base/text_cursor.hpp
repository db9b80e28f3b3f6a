#pragma once

#include <cstddef>
#include <string_view>

namespace tidegate {

constexpr bool is_digit(char byte) {
  return byte >= '0' && byte <= '9';
}

/// Scans text, which it does not own, from left to right. A `take` that does not match consumes nothing.
class TextCursor {
 public:
  explicit TextCursor(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }
  bool at_digit() const { return !done() && is_digit(rest_.front()); }

  bool take(char byte) {
    if (done() || rest_.front() != byte) return false;
    rest_.remove_prefix(1);
    return true;
  }

  /// Takes `word`, which must be in lower case, ignoring the case of the text.
  bool take_word(std::string_view word) {
    if (rest_.size() < word.size()) return false;
    for (std::size_t at = 0; at < word.size(); ++at) {
      const char byte = rest_[at];
      if ((byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte) != word[at]) return false;
    }
    rest_.remove_prefix(word.size());
    return true;
  }

  /// Takes all the digits that come next, which may be none.
  std::string_view take_digits() {
    std::size_t length = 0;
    while (length < rest_.size() && is_digit(rest_[length])) ++length;
    const std::string_view digits(rest_.data(), length);
    rest_.remove_prefix(length);
    return digits;
  }

  /// Takes a number of `fewest` to `most` digits; `most` is at most 9.
  bool take_number(std::size_t fewest, std::size_t most, int& number) {
    int value = 0;
    std::size_t length = 0;
    for (; length < most && length < rest_.size() && is_digit(rest_[length]); ++length) {
      value = value * 10 + (rest_[length] - '0');
    }
    if (length < fewest) return false;
    rest_.remove_prefix(length);
    number = value;
    return true;
  }

 private:
  std::string_view rest_;
};

}  // namespace tidegate
