#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tidegate {

/// Drops case and separators, so that `outOfOrder`, `Out of order` and `out_of_order` compare equal.
std::string normalized_word(std::string_view word);

/// The known word that is most like `word`, even if none is close.
std::string_view most_similar_word(std::string_view word, const std::vector<std::string_view>& known);

/// The known word that `word` is probably a typo for, or an empty view if none is close.
std::string_view likely_intended_word(std::string_view word, const std::vector<std::string_view>& known);

/// A hint for an unknown word: "did you mean `x`?", or else "expected `x`, `y` or `z`".
/// Empty if nothing is known.
std::string did_you_mean(std::string_view word, const std::vector<std::string_view>& known);

}  // namespace tidegate
