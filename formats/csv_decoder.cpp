#include <spdlog/fmt/fmt.h>
#include <vector>

#include "base/text_scan.hpp"
#include "base/utf8.hpp"
#include "formats/column_writer.hpp"
#include "formats/csv_columns.hpp"
#include "formats/input_formats.hpp"
#include "formats/recoder.hpp"

namespace tidegate {
namespace {

/// The first byte from `at` on that is the delimiter, or that a plain cell does not have: a quote, a comma, a
/// backslash, a control character, or one that is not ASCII.
[[gnu::always_inline]] inline const char* find_cell_end(const char* at, const char* end,
                                                        TextVector delimiter) {
  return std::min(end, find_marked(at, end, [delimiter](TextVector text) {
                    return special_bytes(text) | (text == delimiter) | (text == ',');
                  }));
}

/// As `skip_number`, but past the cell's end for a key that is a number and more than digits.
[[gnu::always_inline]] inline const char* skip_plain_number(std::string_view cell,
                                                            const CsvColumns::Column& column) {
  const char* const end = cell.data() + cell.size();
  if (column.use != NamedField::Use::key) return skip_number(cell.data(), end);
  if (skip_digits(cell.data(), end) == end && (cell.front() != '0' || cell.size() == 1)) return end;
  const char* const number_end = skip_number(cell.data(), end);
  return number_end == end ? end + 1 : number_end;
}

class CsvDecoder final : public FormatDecoder {
 public:
  explicit CsvDecoder(const Projection& projection) : out_(projection) {}

  RecordBatch decode(Chunk chunk) override {
    if (chunk.format != header_) use_header(std::static_pointer_cast<const CsvColumns>(chunk.format));
    out_.start(std::move(chunk));
    for (std::size_t row = 0; row < out_.size(); ++row) {
      const std::optional<std::string_view> line = out_.start_row(row);
      if (!line) continue;
      if (read_plain(*line)) {
        out_.finish_row();
      } else {
        out_.restart_row();
        read_any(*line);
      }
    }
    return out_.finish();
  }

 private:
  void use_header(std::shared_ptr<const CsvColumns> header) {
    header_ = std::move(header);
    row_.skips_spaces = header_->skips_spaces();
    row_.escape = header_->rules().escape;
    members_.clear();
    for (const CsvColumns::Column& column : header_->columns()) members_.push_back(out_.member(column.name));
  }

  /// Reads a line of unquoted ASCII whose cells are what they seem. Returns false for any other.
  bool read_plain(std::string_view line) {
    const CsvColumns& header = *header_;
    const char delimiter = header.delimiter();
    const TextVector delimiters = TextVector{} + static_cast<signed char>(delimiter);
    const bool has_number_marks = header.has_number_marks();
    const char* at = line.data();
    const char* const end = at + line.size();
    const ColumnWriter::Member* member = members_.data();
    const CsvColumns::Column* column = header.columns().data();
    for (std::size_t number = 0, last = members_.size() - 1; number <= last; ++number, ++member, ++column) {
      const char* const cell_end = find_cell_end(at, end, delimiters);
      if (number == last ? cell_end != end : cell_end == end || *cell_end != delimiter) return false;
      const std::string_view text(std::exchange(at, cell_end + 1), cell_end);
      if (!member->is_read && !column->is_named) continue;
      if (text.empty()) {
        if (!column->is_filler) out_.add(*member, {});
        continue;
      }
      const char* const number_end = text.front() <= '9' ? skip_plain_number(text, *column) : nullptr;
      if (number_end != nullptr && number_end >= cell_end) {
        if (number_end > cell_end || header.looks_at_number(number, text) ||
            (has_number_marks && header.is_null_mark(text)))
          return false;
        out_.add_in_place(*member, ValueKind::number, text);
      } else if (header.is_null_mark(text)) [[unlikely]] {
        out_.add(*member, {});
      } else {
        if (text.front() == ' ' || text.back() == ' ' || column->doubts_texts) return false;
        out_.add_in_place(*member, ValueKind::text, text);
      }
    }
    return true;
  }

  [[gnu::noinline]] void read_any(std::string_view raw) {
    if (!is_utf8(raw)) return out_.reject_row(raw, wrong_encoding);
    row_.split(raw, header_->delimiter(), members_.size(), true);
    constexpr std::size_t shown = 200;
    if (row_.cells.size() > CsvRow::max_cells)
      return out_.reject_row(raw.substr(0, shown), CsvRow::too_wide());
    if (row_.cells.size() != members_.size())
      return out_.reject_row(raw,
                             fmt::format("the header has {} cells, but this row has {}{}", members_.size(),
                                         row_.cells.size(), escape_advice(raw, row_.escape)));
    for (std::size_t number = 0; number < members_.size(); ++number) {
      const CsvRow::Cell& cell = row_.cells[number];
      if (cell.text.empty() && header_->columns()[number].is_filler) continue;
      const std::optional<Value> value = header_->read(number, cell, spare_);
      if (!value) return out_.reject_row(raw, header_->describe_ambiguous(number, cell));
      out_.add(members_[number], *value);
    }
    out_.finish_row();
  }

  ColumnWriter out_;
  std::shared_ptr<const CsvColumns> header_;
  std::vector<ColumnWriter::Member> members_;  ///< For each column of the header.
  CsvRow row_;
  std::string spare_;
};

}  // namespace

std::unique_ptr<FormatDecoder> make_csv_decoder(const SourcePlan& /*source*/, const Projection& projection) {
  return std::make_unique<CsvDecoder>(projection);
}

}  // namespace tidegate
