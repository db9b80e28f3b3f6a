#include "base/terminal_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_text.hpp"
#include "base/utf8.hpp"

namespace tidegate {
namespace {

bool is_control(unsigned code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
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

std::string quoted_safely(std::string_view bytes) {
  return printable_json(json_string(bytes));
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
          {widths[column], rows_.front()[column].size(), std::min(widest, count_characters((*row)[column]))});
    }
  }
  std::string text;
  for (const auto& row : rows_) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if (widths[column] == 0) continue;
      text += row[column];
      text.append(2 + widths[column] - std::min(widths[column], count_characters(row[column])), ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace tidegate
