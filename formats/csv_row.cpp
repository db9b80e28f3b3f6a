#include "formats/csv_row.hpp"

#include <algorithm>

#include "base/trim.hpp"

namespace tidegate {
namespace {

/// Whether quoted text holds so many lines in a row of the table's width that its quote must be a mistake.
/// Without this, one bad quote would hold back a followed file until the size limit is reached.
bool runs_over_rows(std::string_view quoted, char delimiter, std::size_t columns) {
  constexpr std::size_t convincing_rows = 32;
  if (columns < 2) return false;
  std::size_t rows = 0;
  std::size_t cells = 1;
  for (const char byte : quoted) {
    if (byte == delimiter) ++cells;
    if (byte != '\n') continue;
    rows = cells == columns ? rows + 1 : 0;
    if (rows == convincing_rows) return true;
    cells = 1;
  }
  return false;
}

/// Whether the byte at `at` only marks the next one as a part of a quoted cell.
bool escapes_next(std::string_view text, std::size_t at, char escape) {
  if (at + 1 >= text.size()) return false;
  if (escape != 0 && text[at] == escape) return text[at + 1] == '"' || text[at + 1] == escape;
  return text[at] == '"' && text[at + 1] == '"';
}

/// The quote that closes a cell whose text starts at `begin`.
std::size_t closing_quote(std::string_view text, std::size_t begin, char escape) {
  if (escape != 0) {
    for (std::size_t at = begin; at < text.size(); ++at) {
      if (escapes_next(text, at, escape)) {
        ++at;
      } else if (text[at] == '"') {
        return at;
      }
    }
    return std::string_view::npos;
  }
  std::size_t at = text.find('"', begin);
  while (at != std::string_view::npos && at + 1 < text.size() && text[at + 1] == '"')
    at = text.find('"', at + 2);
  return at;
}

}  // namespace

std::string CsvRow::Cell::unescaped() const {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (escapes_next(text, at, escape)) ++at;
    plain += text[at];
  }
  return plain;
}

CsvRow::Outcome CsvRow::split(std::string_view text, char delimiter, std::size_t columns, bool last) {
  cells.clear();
  line_breaks = 0;
  const auto add = [&](Cell cell) {
    if (cells.size() <= max_cells) cells.push_back(cell);
  };
  for (std::size_t at = 0;; ++at) {
    const auto skip_spaces = [&] {
      while (skips_spaces && at < text.size() && text[at] == ' ') ++at;
    };
    skip_spaces();
    const std::size_t begin = at;
    if (at < text.size() && text[at] == '"') {
      const std::size_t close = closing_quote(text, begin + 1, escape);
      const std::string_view inside = text.substr(begin + 1, std::min(close, text.size()) - begin - 1);
      if (inside.find('\n') != std::string_view::npos) {
        if (runs_over_rows(inside, delimiter, columns)) return Outcome::unclosed_quote;
        line_breaks += static_cast<std::size_t>(std::count(inside.begin(), inside.end(), '\n'));
      }
      if (close == std::string_view::npos) return last ? Outcome::unclosed_quote : Outcome::unfinished;
      add({inside, true, escape});
      at = close + 1;
      skip_spaces();
      std::size_t past = at;
      while (past < text.size() && text[past] == '\r') ++past;
      if (past == text.size() || text[past] == '\n') at = past;
    } else {
      while (at < text.size() && text[at] != delimiter && text[at] != '\n' && text[at] != '"') ++at;
      const bool ends_line = at == text.size() || text[at] == '\n';
      std::string_view cell = text.substr(begin, at - begin);
      if (ends_line) cell = without_returns(cell);
      add({skips_spaces ? trimmed(cell, " ") : cell});
    }
    end = at;
    if (at == text.size()) return last ? Outcome::whole : Outcome::unfinished;
    if (text[at] == '\n') return Outcome::whole;
    if (text[at] != delimiter) return line_breaks > 0 ? Outcome::unclosed_quote : Outcome::stray_quote;
  }
}

char detect_delimiter(std::string_view text) {
  std::size_t commas = 0;
  std::size_t semicolons = 0;
  std::size_t bars = 0;
  bool quoted = false;
  for (const char byte : text) {
    if (byte == '"') quoted = !quoted;
    if (quoted) continue;
    if (byte == '\n') break;
    if (byte == '\t') return '\t';
    if (byte == ',') ++commas;
    if (byte == ';') ++semicolons;
    if (byte == '|') ++bars;
  }
  if (bars > std::max(commas, semicolons)) return '|';
  return semicolons > commas ? ';' : ',';
}

}  // namespace tidegate
