#include "admin/console/words.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/json_text.hpp"
#include "base/terminal_text.hpp"

namespace tidegate::console {
namespace {

constexpr std::string_view spaces = " \t\r\n";

std::size_t quoted_length(std::string_view line) {
  const char quote = line.front();
  for (std::size_t at = 1; at < line.size(); ++at) {
    if (line[at] == quote) return at + 1;
    if (line[at] == '\\' && quote == '"') ++at;
  }
  throw UsageError(fmt::format("the quote in {} is not closed", line));
}

std::string without_quotes(std::string_view word) {
  const std::string_view inside = word.substr(1, word.size() - 2);
  if (word.front() == '\'' || inside.find('\\') == std::string_view::npos) return std::string(inside);
  const std::optional<Json> json = Json::parse(word);
  if (!json)
    throw UsageError(fmt::format("{} is not a JSON string; in single quotes a backslash is itself", word));
  return json->string();
}

}  // namespace

std::vector<Word> split_words(std::string_view line) {
  std::vector<Word> words;
  for (;;) {
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(spaces)));
    if (line.empty()) return words;
    const bool quoted = line.front() == '"' || line.front() == '\'';
    const std::string_view word = line.substr(0, quoted ? quoted_length(line) : line.find_first_of(spaces));
    words.push_back({quoted ? without_quotes(word) : std::string(word), quoted});
    line.remove_prefix(word.size());
  }
}

std::string as_word(std::string_view text) {
  const bool is_plain = !text.empty() && text.front() != '"' && text.front() != '\'' &&
                        text.find(' ') == std::string_view::npos && printable(text) == text;
  return is_plain ? std::string(text) : printable(json_string(text));
}

}  // namespace tidegate::console
