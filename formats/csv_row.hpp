#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tidegate {

/// One record of RFC 4180. It points into the text that it was split from.
struct CsvRow {
  enum class Outcome : std::uint8_t { whole, unfinished, stray_quote, unclosed_quote };

  /// A cell takes many times the room of its delimiter, so a wider row keeps only one cell more than this.
  static constexpr std::size_t max_cells = 100'000;
  static std::string too_wide() { return "the line has more than " + std::to_string(max_cells) + " cells"; }

  struct Cell {
    std::string_view text;  ///< Without the quotes around it.
    bool is_quoted = false;
    char escape = 0;

    std::string unescaped() const;
  };

  /// Splits the record that starts `text`. With `last`, the end of the text ends it too.
  /// `columns` is the header's width, or 0 if that is unknown.
  Outcome split(std::string_view text, char delimiter, std::size_t columns, bool last);

  bool skips_spaces = false;  ///< Around cells, outside their quotes.
  char escape = 0;  ///< In a quoted cell, it makes a quote or another escape after it a part of the text.
  std::vector<Cell> cells;
  std::size_t end = 0;          ///< Of a whole row: where its final line feed is, or the text's size.
  std::size_t line_breaks = 0;  ///< Inside its quoted cells.
};

/// The end of the reason for rejecting a line: advice, if its quotes seem to be written as Spark writes them.
inline std::string escape_advice(std::string_view line, char escape) {
  if (escape != 0 || line.find("\\\"") == std::string_view::npos) return {};
  return R"(; if \" stands for a quote, as in Spark's files, set escape = "\\" in the source)";
}

/// A writer that adds its own CR to a text file's CRLF leaves two, as Python's does on Windows.
inline std::string_view without_returns(std::string_view line) {
  while (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

/// Tab if the header that starts `text` has one outside quotes, else the commonest of comma, semicolon and
/// bar.
char detect_delimiter(std::string_view text);

}  // namespace tidegate
