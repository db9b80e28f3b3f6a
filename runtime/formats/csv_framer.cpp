#include <algorithm>
#include <set>
#include <utility>

#include "messages/failure.hpp"
#include "messages/json_text.hpp"
#include "runtime/formats/csv_row.hpp"
#include "runtime/formats/framers.hpp"
#include "runtime/formats/line_framer.hpp"
#include "runtime/formats/utf8.hpp"

namespace tidegate {
namespace {

using Outcome = CsvRow::Outcome;

std::string_view without_return(std::string_view line) {
  return line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0));
}

void append_cell(Bytes& out, const CsvRow::Cell& cell) {
  if (cell.text.empty()) {
    out.append("null");
  } else if (is_json_number(cell.text)) {
    out.append(cell.text);
  } else if (cell.has_doubled_quotes) {
    append_json_string(out, cell.unescaped());
  } else {
    append_json_string(out, cell.text);
  }
}

class CsvFramer final : public LineFramer {
 public:
  CsvFramer(const Framing& framing, FramerState state) : LineFramer(framing, std::move(state)) {
    if (state_.header.empty()) return;
    delimiter_ = detect_delimiter(state_.header);
    row_.split(state_.header, delimiter_, 0, true);
    name_columns();
  }

  Chunk frame(Bytes& input, bool last) override {
    Chunk chunk;
    std::size_t at = 0;
    while (reach_line(input.view(), at, last)) {
      const std::size_t used = take_record(input.view().substr(at), last, chunk);
      if (used == 0) break;
      at += used;
    }
    drop_front(input, at);
    return chunk;
  }

 private:
  /// Returns the bytes used, or 0 if the record is not whole yet.
  std::size_t take_record(std::string_view text, bool last, Chunk& chunk) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (line.size() > framing_.record_bytes) {
      refuse(chunk, excerpt(line), too_long());
      state_.place = Place::skipping;
      return line.size();
    }
    if (line.size() == text.size() && !last) return 0;
    if (trim(line).empty()) {
      ++state_.next;
      return past_line(text, line.size());
    }

    const bool over_limit = text.size() > framing_.record_bytes;
    const std::string_view window = over_limit ? text.substr(0, framing_.record_bytes + 1) : text;
    if (keys_.empty()) delimiter_ = detect_delimiter(window);
    const Outcome outcome = row_.split(window, delimiter_, keys_.size(), last && !over_limit);
    if (outcome == Outcome::unfinished && !over_limit) return 0;
    if (outcome == Outcome::whole && !joins_rows(text)) {
      take_row(without_return(text.substr(0, row_.end)), chunk);
      state_.next += static_cast<std::int64_t>(row_.line_breaks);
      return past_line(text, row_.end);
    }

    // The quotes cannot be trusted, so only this line is given up and the next is read as a row.
    if (outcome == Outcome::unfinished) {
      refuse(chunk, excerpt(without_return(line)), "a quote is not closed, or " + too_long());
    } else {
      refuse(chunk, without_return(line),
             outcome == Outcome::stray_quote
                 ? "a stray quote: a cell that holds quotes must be quoted, with those inside doubled"
                 : "a quote is not closed");
    }
    return past_line(text, line.size());
  }

  /// Whether two bad quotes made one row of several: its width is wrong, and a later line's is right.
  bool joins_rows(std::string_view text) const {
    if (keys_.empty() || row_.line_breaks == 0 || row_.cells.size() == keys_.size()) return false;
    std::size_t cells = 1;
    for (std::size_t at = text.find('\n') + 1; at <= row_.end; ++at) {
      if (at == row_.end || text[at] == '\n') {
        if (std::exchange(cells, 1) == keys_.size()) return true;
      } else if (text[at] == delimiter_) {
        ++cells;
      }
    }
    return false;
  }

  void take_row(std::string_view raw, Chunk& chunk) {
    if (!is_utf8(raw)) {
      refuse(chunk, raw, "the text is not UTF-8");
    } else if (keys_.empty()) {
      name_columns();
      state_.header = raw;
      ++state_.next;
    } else if (row_.cells.size() != keys_.size()) {
      refuse(chunk, raw,
             "the header has " + std::to_string(keys_.size()) + " cells, but this row has " +
                 std::to_string(row_.cells.size()));
    } else {
      const std::size_t begin = chunk.bytes.size();
      for (std::size_t column = 0; column < keys_.size(); ++column) {
        chunk.bytes.append(keys_[column]);
        append_cell(chunk.bytes, row_.cells[column]);
      }
      chunk.bytes.append('}');
      chunk.frames.push_back({{state_.next++}, chunk.bytes.since(begin), {}});
    }
  }

  void name_columns() {
    std::set<std::string> names;
    for (const CsvRow::Cell& cell : row_.cells) {
      std::string name = cell.unescaped();
      // Spreadsheets export columns that have no name.
      if (name.empty() && names.contains(name)) name = "column_" + std::to_string(keys_.size() + 1);
      if (!names.insert(name).second) fail("it names the column " + json_string(name) + " twice; rename one");
      keys_.push_back((keys_.empty() ? "{" : ",") + json_string(name) + ":");
    }
  }

  void refuse(Chunk& chunk, std::string_view raw, const std::string& reason) {
    if (keys_.empty()) fail(reason);
    reject(chunk, raw, reason);
  }

  [[noreturn]] void fail(const std::string& reason) const {
    throw Failure(framing_.name + ": cannot use the CSV header: " + reason);
  }

  char delimiter_ = ',';
  std::vector<std::string> keys_;  ///< The JSON that goes before each cell. Empty until the header is read.
  CsvRow row_;
};

}  // namespace

std::unique_ptr<Framer> make_csv_framer(const Framing& framing, FramerState state) {
  return std::make_unique<CsvFramer>(framing, std::move(state));
}

}  // namespace tidegate
