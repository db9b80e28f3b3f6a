#include <algorithm>
#include <optional>
#include <utility>

#include "base/failure.hpp"
#include "base/text_scan.hpp"
#include "base/trim.hpp"
#include "base/utf8.hpp"
#include "formats/csv_columns.hpp"
#include "formats/csv_header.hpp"
#include "formats/input_formats.hpp"
#include "formats/line_framer.hpp"
#include "formats/recoder.hpp"

namespace tidegate {
namespace {

class CsvFramer final : public LineFramer {
 public:
  CsvFramer(const Framing& framing, FramerState state) : LineFramer(framing, std::move(state)) {
    row_.escape = framing.source.text.escape;
    if (state_.header.empty()) return;
    learn_layout(state_.header);
    row_.split(state_.header, delimiter_, 0, true);
    columns_ = std::make_shared<const CsvColumns>(framing_, row_, delimiter_);
  }

  Chunk frame(Bytes& input, bool last) override {
    Chunk chunk = start_chunk();
    input_ = &input;
    std::size_t at = 0;
    while (reach_line(input.view(), at, last)) {
      if (columns_) take_plain_rows(input.view(), at, chunk);
      if (at == input.size()) break;
      const std::string_view rest = input.view().substr(at);
      const std::size_t used =
          columns_ ? take_record(rest, last, chunk) : take_through_header(rest, last, chunk);
      if (used == 0) break;
      at += used;
    }
    if (!chunk.frames.empty()) note_share_of_json(chunk.frames.size(), at);
    take_input(chunk, input, at);
    chunk.format = columns_;
    return chunk;
  }

  std::size_t input_like(std::size_t json_bytes) const override {
    return static_cast<std::size_t>(static_cast<double>(json_bytes) * share_of_json_);
  }

 private:
  /// As JSON, each cell would also have its name, with quotes and a colon.
  void note_share_of_json(std::size_t rows, std::size_t bytes) {
    std::size_t labels = 0;
    for (const CsvColumns::Column& column : columns_->columns()) labels += column.name.size() + 4;
    share_of_json_ = static_cast<double>(bytes) / static_cast<double>(bytes + rows * labels);
  }

  std::size_t width() const { return columns_ ? columns_->columns().size() : 0; }

  void warn(const std::string& text) const {
    if (framing_.warn) framing_.warn(framing_.name + ": " + text);
  }

  /// Returns the bytes used, or 0 if more has to be seen first. The lines above the header stay until it is
  /// whole, since a search that began further on might find another.
  std::size_t take_through_header(std::string_view input, bool last, Chunk& chunk) {
    const std::string_view text = input.substr(0, framing_.record_bytes);
    const bool is_cut = text.size() == framing_.record_bytes;
    const auto header = find_csv_header(text, framing_.source, last || is_cut);
    const auto lines = std::ranges::count(text.substr(0, header.value_or(text.size())), '\n');
    if (!header && lines > 1 && !std::exchange(warned_of_header_, true)) {
      warn("no line so far names the column `" + framing_.source.time +
           "`, so none is taken for the header yet");
    }
    if (!header) return 0;
    // This comes first, since it explains a header that is then refused.
    if (text.substr(0, *header).find_first_not_of(" \t\r\n") != std::string_view::npos &&
        !std::exchange(warned_of_skipped_lines_, true)) {
      warn("the header is taken to be line " + std::to_string(lines + 1) +
           ", and the lines above it are skipped");
    }
    const std::size_t used = take_record(input.substr(*header), last, chunk);
    if (used == 0) return 0;
    state_.next += lines;
    return *header + used;
  }

  void learn_layout(std::string_view header) {
    const char given = framing_.source.text.delimiter;
    delimiter_ = given != 0 ? given : detect_delimiter(header);
    row_.skips_spaces =
        header.substr(0, header.find('\n')).find(std::string{delimiter_, ' '}) != std::string_view::npos;
  }

  /// Returns the bytes used, or 0 if the record is not whole yet.
  std::size_t take_record(std::string_view text, bool last, Chunk& chunk) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (line.size() > framing_.record_bytes) {
      refuse(chunk, excerpt(line), too_long());
      state_.place = Place::skipping;
      return line.size();
    }
    if (line.size() == text.size() && !last) return 0;
    if (trimmed(line, blanks).empty()) {
      ++state_.next;
      return past_line(text, line.size());
    }

    const bool over_limit = text.size() > framing_.record_bytes;
    const std::string_view window = over_limit ? text.substr(0, framing_.record_bytes + 1) : text;
    if (!columns_) {
      // No header has zero bytes, but UTF-16 that is read as UTF-8 does.
      if (line.find('\0') != std::string_view::npos) fail(wrong_encoding);
      learn_layout(window);
    }
    const CsvRow::Outcome outcome = row_.split(window, delimiter_, width(), last && !over_limit);
    if (outcome == CsvRow::Outcome::unfinished && !over_limit) return 0;
    if (outcome == CsvRow::Outcome::whole && !joins_rows(text)) {
      take_row(without_returns(text.substr(0, row_.end)), chunk);
      state_.next += static_cast<std::int64_t>(row_.line_breaks);
      return past_line(text, row_.end);
    }

    // The quotes cannot be trusted, so only this line is given up and the next is read as a row.
    if (outcome == CsvRow::Outcome::unfinished) {
      refuse(chunk, excerpt(without_returns(line)), "a quote is not closed, or " + too_long());
    } else {
      refuse(chunk, without_returns(line),
             (outcome == CsvRow::Outcome::stray_quote
                  ? "a stray quote: a cell that holds quotes must be quoted, with those inside doubled"
                  : "a quote is not closed") +
                 escape_advice(line, row_.escape));
    }
    return past_line(text, line.size());
  }

  /// Takes the whole lines that are records as they stand: they have no quote, and their first cell is not
  /// empty.
  void take_plain_rows(std::string_view text, std::size_t& at, Chunk& chunk) {
    const char* const end = text.data() + text.size();
    const auto ends_plain_row = [](TextVector bytes) { return (bytes == '\n') | (bytes == '"'); };
    const char* line = text.data() + at;
    const auto starts_with_cell = [&] {
      return *line != delimiter_ && static_cast<unsigned char>(*line) > ' ';
    };
    while (line != end && starts_with_cell()) {
      const char* const stop = find_marked(line, end, ends_plain_row);
      if (stop >= end || *stop != '\n' || std::cmp_greater(stop - line, framing_.record_bytes)) break;
      add_in_place(chunk, *input_, without_returns({line, stop}));
      line = stop + 1;
    }
    at = static_cast<std::size_t>(line - text.data());
  }

  /// Whether two bad quotes made one row of several: its width is wrong, and a later line's is right.
  bool joins_rows(std::string_view text) const {
    if (!columns_ || row_.line_breaks == 0 || row_.cells.size() == width()) return false;
    std::size_t cells = 1;
    for (std::size_t at = text.find('\n') + 1; at <= row_.end; ++at) {
      if (at == row_.end || text[at] == '\n') {
        if (std::exchange(cells, 1) == width()) return true;
      } else if (text[at] == delimiter_) {
        ++cells;
      }
    }
    return false;
  }

  void take_row(std::string_view raw, Chunk& chunk) {
    if (row_.cells.size() > CsvRow::max_cells) {
      refuse(chunk, excerpt(raw), CsvRow::too_wide());
    } else if (std::ranges::all_of(row_.cells, [](const CsvRow::Cell& cell) { return cell.text.empty(); }) &&
               raw != "\"\"") {
      ++state_.next;
    } else if (columns_) {
      add_in_place(chunk, *input_, raw);
    } else {
      take_header(raw);
    }
  }

  void take_header(std::string_view raw) {
    if (!is_utf8(raw)) fail(wrong_encoding);
    state_.header = raw;
    columns_ = std::make_shared<const CsvColumns>(framing_, row_, delimiter_);
    ++state_.next;
  }

  void refuse(Chunk& chunk, std::string_view raw, const std::string& reason) {
    if (!columns_) fail(reason);
    add_in_place(chunk, *input_, raw, reason);
  }

  [[noreturn]] void fail(const std::string& reason) const {
    throw Failure(framing_.name + ": cannot use the CSV header: " + reason);
  }

  char delimiter_ = ',';
  std::shared_ptr<const CsvColumns> columns_;  ///< Once the header is read.
  const Bytes* input_ = nullptr;
  bool warned_of_header_ = false;
  bool warned_of_skipped_lines_ = false;
  double share_of_json_ = 1;
  CsvRow row_;
};

}  // namespace

std::unique_ptr<Framer> make_csv_framer(const Framing& framing, FramerState state) {
  return std::make_unique<CsvFramer>(framing, std::move(state));
}

}  // namespace tidegate
