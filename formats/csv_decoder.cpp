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

constexpr std::uint32_t split_step = 64;
static_assert(split_step <= Bytes::padding);

/// Notes where each cell of a line ends, and returns the end of those notes. Null if the line has more than
/// `most` cells, or a byte that a plain cell does not have: a quote, a comma, a backslash, a control
/// character, or one that is not ASCII. `ends` must have room for `split_step` more than `most`.
[[gnu::always_inline]] inline std::uint32_t* split_plain(std::string_view line, TextVector delimiter,
                                                         std::uint32_t* ends, std::size_t most) {
  const std::uint32_t* const limit = ends + most;
  const auto size = static_cast<std::uint32_t>(line.size());
  // A short line is one step, so the loop over its delimiters is as long as that of the last line.
  for (std::uint32_t at = 0; at < size; at += split_step) {
    std::uint64_t delimiters = 0;
    std::uint64_t others = 0;
#pragma GCC unroll 4
    for (unsigned part = 0; part < split_step; part += sizeof(TextVector)) {
      const TextVector text = load<TextVector>(line.data() + at + part);
      delimiters |= std::uint64_t{bits_of(text == delimiter)} << part;
      others |= std::uint64_t{bits_of(special_bytes(text) | (text == ','))} << part;
    }
    const std::uint64_t inside = ~std::uint64_t{0} >> (split_step - std::min(size - at, split_step));
    if ((others & inside & ~delimiters) != 0) return nullptr;
    for (delimiters &= inside; delimiters != 0; delimiters &= delimiters - 1)
      *ends++ = at + static_cast<unsigned>(__builtin_ctzll(delimiters));
    if (ends >= limit) return nullptr;
  }
  *ends = size;
  return ends + 1;
}

/// Whether a cell is up to sixteen digits, of which the first is no zero.
[[gnu::always_inline]] inline bool is_short_count(std::string_view cell) {
  const TextVector text = load<TextVector>(cell.data());
  const unsigned others = bits_of((text < '0') | (text > '9')) | 1U << sizeof text;
  return static_cast<unsigned>(__builtin_ctz(others)) == cell.size() && cell.front() != '0';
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
    out_.writes_events() ? read_rows<true>() : read_rows<false>();
    return out_.finish();
  }

 private:
  /// A column that is read, with all that the loop over plain cells needs of it.
  struct Step {
    std::size_t number;
    const ColumnWriter::Member* member;
    const CsvColumns::Column* column;
    bool takes_counts;  ///< A cell of only digits is always that number.
  };

  void use_header(std::shared_ptr<const CsvColumns> header) {
    header_ = std::move(header);
    row_.skips_spaces = header_->skips_spaces();
    row_.escape = header_->rules().escape;
    members_.clear();
    for (const CsvColumns::Column& column : header_->columns()) members_.push_back(out_.member(column.name));
    steps_.clear();
    label_bytes_ = 0;
    for (std::size_t number = 0; number < members_.size(); ++number) {
      const CsvColumns::Column& column = header_->columns()[number];
      if (!members_[number].is_read && !column.is_named) continue;
      steps_.push_back({number, &members_[number], &column,
                        !header_->has_number_marks() && !header_->looks_at_number(number, "1")});
      label_bytes_ += members_[number].label.size() + std::string_view("null").size();
    }
    // The first stands for the end of a cell before the line.
    ends_.assign(1 + members_.size() + split_step, UINT32_MAX);
  }

  template <bool WritesEvents>
  void read_rows() {
    const TextVector delimiter = TextVector{} + static_cast<signed char>(header_->delimiter());
    const std::size_t width = members_.size();
    std::uint32_t* const ends = ends_.data() + 1;
    for (std::size_t row = 0, rows = out_.size(); row < rows; ++row) {
      const std::optional<std::string_view> line = out_.start_row(row);
      if (!line) continue;
      if (split_plain(*line, delimiter, ends, width) == ends + width &&
          read_plain<WritesEvents>(*line, ends - 1)) {
        out_.finish_row();
      } else {
        out_.restart_row();
        read_any(*line);
      }
    }
  }

  /// Reads a line that `split_plain` has taken. Returns false unless its cells are what they seem.
  template <bool WritesEvents>
  [[gnu::always_inline]] bool read_plain(std::string_view line, const std::uint32_t* ends) {
    const CsvColumns& header = *header_;
    ColumnWriter::Cursor<WritesEvents> row(out_, WritesEvents ? label_bytes_ + line.size() : 0);
    for (const Step& step : steps_) {
      const std::uint32_t begin = ends[step.number] + 1;
      const std::string_view text(line.data() + begin, ends[step.number + 1] - begin);
      ValueKind kind = ValueKind::number;
      if (text.empty()) {
        if (!step.column->is_filler) row.add_null(*step.member);
        continue;
      }
      if (text.front() > '9' || !step.takes_counts || !is_short_count(text)) {
        const char* const cell_end = text.data() + text.size();
        const char* const number_end = text.front() <= '9' ? skip_plain_number(text, *step.column) : nullptr;
        if (number_end != nullptr && number_end >= cell_end) {
          if (number_end > cell_end || header.looks_at_number(step.number, text) ||
              (header.has_number_marks() && header.is_null_mark(text)))
            return false;
        } else if (header.is_null_mark(text)) [[unlikely]] {
          row.add_null(*step.member);
          continue;
        } else {
          if (text.front() == ' ' || text.back() == ' ' || step.column->doubts_texts) return false;
          kind = ValueKind::text;
        }
      }
      row.add_in_place(*step.member, kind, text);
    }
    row.close();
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
  std::vector<Step> steps_;
  std::size_t label_bytes_ = 0;  ///< The most that an event takes beside its cells.
  std::vector<std::uint32_t> ends_;
  CsvRow row_;
  std::string spare_;
};

}  // namespace

std::unique_ptr<FormatDecoder> make_csv_decoder(const SourcePlan& /*source*/, const Projection& projection) {
  return std::make_unique<CsvDecoder>(projection);
}

}  // namespace tidegate
