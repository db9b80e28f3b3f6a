#include "base/terminal_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_text.hpp"
#include "base/utf8.hpp"

namespace tidegate {
namespace {

bool continues_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

unsigned code_point(std::string_view character) {
  const auto first = static_cast<unsigned char>(character.front());
  unsigned code = character.size() == 1 ? first : first & (0x7FU >> character.size());
  for (const char byte : character.substr(1)) code = code << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
  return code;
}

bool is_control(unsigned code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::size_t characters_in(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::count_if(text.begin(), text.end(), continues_character));
}

}  // namespace

std::string printable(std::string_view text) {
  if (!is_utf8(text)) return printable(unquote(json_string(text)));
  std::string shown;
  while (!text.empty()) {
    const std::string_view character(text.begin(),
                                     std::find_if_not(text.begin() + 1, text.end(), continues_character));
    if (const unsigned code = code_point(character); is_control(code)) {
      shown += fmt::format("\\u{:04x}", code);
    } else {
      shown += character;
    }
    text.remove_prefix(character.size());
  }
  return shown;
}

std::string printable_json(std::string json) {
  // In JSON these can only be white space between values.
  for (const char space : {'\t', '\r', '\n'}) std::replace(json.begin(), json.end(), space, ' ');
  return printable(json);
}

void TextTable::add(std::vector<std::string> row) {
  for (std::string& cell : row) cell = printable(cell);
  rows_.push_back(std::move(row));
}

std::string TextTable::text() const {
  // One long key should not push every other row's cells off the screen.
  constexpr std::size_t widest = 48;
  if (rows_.size() == 1) return {};
  std::vector<std::size_t> widths(rows_.front().size());
  for (auto row = rows_.begin() + 1; row != rows_.end(); ++row) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if ((*row)[column].empty()) continue;
      widths[column] = std::max(
          {widths[column], rows_.front()[column].size(), std::min(widest, characters_in((*row)[column]))});
    }
  }
  std::string text;
  for (const auto& row : rows_) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if (widths[column] == 0) continue;
      text += row[column];
      text.append(2 + widths[column] - std::min(widths[column], characters_in(row[column])), ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace tidegate
