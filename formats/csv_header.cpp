#include "formats/csv_header.hpp"

#include <algorithm>
#include <vector>

#include "base/did_you_mean.hpp"
#include "formats/csv_columns.hpp"

namespace tidegate {
namespace {

constexpr std::size_t max_lines = 50;

struct Line {
  std::size_t offset = 0;
  std::size_t filled = 0;  ///< Cells that are not empty.
  std::size_t named = 0;   ///< Cells that name a field.
  bool has_time = false;
  bool has_data = false;  ///< A cell starts with a digit, as few names do.
};

Line look_at(std::string_view text, std::size_t offset, const SourcePlan& source) {
  Line line{offset};
  CsvRow row;
  const char delimiter = source.text.delimiter != 0 ? source.text.delimiter : detect_delimiter(text);
  row.skips_spaces = true;
  row.escape = source.text.escape;
  row.split(text, delimiter, 0, true);
  for (const CsvRow::Cell& cell : row.cells) {
    const std::string name = normalized_word(column_name(cell));
    if (name.empty()) continue;
    const auto is_it = [&](const NamedField& field) { return normalized_word(field.name) == name; };
    ++line.filled;
    line.named += std::ranges::any_of(source.fields, is_it) ? 1 : 0;
    line.has_time |= name == normalized_word(source.time);
    line.has_data |= name.front() >= '0' && name.front() <= '9';
  }
  return line;
}

/// With no names to go by: the first line of words that is about as wide as the table.
std::size_t guess(const std::vector<Line>& lines) {
  std::size_t widest = 0;
  for (const Line& line : lines) widest = std::max(widest, line.filled);
  const auto found = std::ranges::find_if(
      lines, [&](const Line& line) { return !line.has_data && 3 * line.filled > 2 * widest; });
  return found == lines.end() ? 0 : found->offset;
}

}  // namespace

std::optional<std::size_t> find_csv_header(std::string_view text, const SourcePlan& source, bool last) {
  if (source.fields.empty() && !source.text.guesses_header) return 0;
  std::vector<Line> lines;
  for (std::size_t at = 0; lines.size() < max_lines;) {
    const std::size_t end = text.find('\n', at);
    if (end == std::string_view::npos && !last) return std::nullopt;
    const Line line = lines.emplace_back(look_at(text.substr(at, end - at), at, source));
    if (line.has_time && (!line.has_data || 2 * line.named > source.fields.size() + 1)) return at;
    if (end == std::string_view::npos) break;
    at = end + 1;
  }
  if (source.text.guesses_header) return guess(lines);
  return std::ranges::max_element(lines, {}, &Line::named)->offset;
}

}  // namespace tidegate
