#include "base/did_you_mean.hpp"

#include <algorithm>
#include <cctype>

namespace tidegate {
namespace {

/// How many bytes must be inserted, deleted, replaced or swapped with a neighbour to turn `from` into `to`.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector cost(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
  for (std::size_t i = 0; i <= from.size(); ++i) {
    for (std::size_t j = 0; j <= to.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      const std::size_t changed = cost[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1);
      cost[i][j] = std::min({changed, cost[i - 1][j] + 1, cost[i][j - 1] + 1});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[from.size()][to.size()];
}

}  // namespace

std::string normalized_word(std::string_view word) {
  std::string out;
  for (const char byte : word) {
    if (byte != '_' && byte != '-' && byte != ' ')
      out += static_cast<char>(std::tolower(static_cast<unsigned char>(byte)));
  }
  return out;
}

std::string_view most_similar_word(std::string_view word, const std::vector<std::string_view>& known) {
  if (const std::string_view slip = likely_intended_word(word, known); !slip.empty() || known.empty())
    return slip;
  const std::string given = normalized_word(word);
  return *std::ranges::min_element(known, {}, [&](std::string_view candidate) {
    const std::string other = normalized_word(candidate);
    const bool share = other.find(given) != std::string::npos ||
                       (other.size() > 2 && given.find(other) != std::string::npos);
    return std::pair(!share, edit_distance(given, other));
  });
}

std::string_view likely_intended_word(std::string_view word, const std::vector<std::string_view>& known) {
  const std::string given = normalized_word(word);
  std::string_view nearest;
  std::size_t least = std::max<std::size_t>(given.size() / 3, 1) + 1;
  for (const std::string_view candidate : known) {
    const std::string other = normalized_word(candidate);
    // The distance is at least the difference in length, and costs much to work out for a long word.
    if (given.size() >= other.size() + least) continue;
    if (const std::size_t distance = edit_distance(given, other); distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string did_you_mean(std::string_view word, const std::vector<std::string_view>& known) {
  std::string hint;
  if (const std::string_view nearest = likely_intended_word(word, known); !nearest.empty()) {
    return hint.append("did you mean `").append(nearest).append("`?");
  }
  for (std::size_t at = 0; at < known.size(); ++at) {
    hint.append(at == 0                 ? "expected `"
                : at + 1 < known.size() ? ", `"
                                        : " or `")
        .append(known[at])
        .append("`");
  }
  return hint;
}

}  // namespace tidegate
