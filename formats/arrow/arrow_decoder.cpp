#include <arrow/c/abi.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/json_text.hpp"
#include "base/prefetch.hpp"
#include "formats/arrow/array_reader.hpp"
#include "formats/arrow/arrow_batch.hpp"
#include "formats/arrow/scalar_text.hpp"
#include "formats/column_writer.hpp"
#include "formats/input_formats.hpp"

namespace tidegate {
namespace {

/// Turns rows of Arrow record batches into columns, a column at a time. It goes through the rows only for
/// what needs whole records: digests, nested fields and rejects.
class ArrowDecoder final : public FormatDecoder {
 public:
  ArrowDecoder(const SourcePlan& source, const Projection& projection)
      : projection_(projection), time_field_(source.time), out_(projection) {}

  RecordBatch decode(Chunk chunk) override {
    const auto batch = std::dynamic_pointer_cast<const ArrowBatch>(chunk.format);
    ensure(batch != nullptr, "a chunk of Parquet has no columns");
    if (chunk.frames.empty()) return RecordBatch::of(std::move(chunk), projection_);
    if (batch->schema != schema_) use_schema(batch->schema);
    record_bytes_ = batch->record_bytes;
    first_ = row_number(chunk.bytes[chunk.frames.front().text]);
    const std::size_t count = row_number(chunk.bytes[chunk.frames.back().text]) + 1 - first_;

    // Events get a copy of the values.
    spare_.clear();
    read_fields(*batch->array, count, projection_.wants_events ? spare_ : chunk.bytes);
    // Below this, no key can be too long either.
    constexpr std::size_t short_row = 1024;
    const bool needs_checks =
        arrays_.has_faults() || arrays_.longest_row() > std::min(short_row, record_bytes_ / 2);
    const bool by_rows =
        projection_.digest_without || has_nested_ || needs_checks || count != chunk.frames.size();
    out_.start(std::move(chunk));
    RecordBatch records = by_rows ? take_rows(needs_checks) : out_.finish_with(fields_, text_);
    if (spare_.size() > most_kept_text) spare_ = {};
    return records;
  }

 private:
  using Field = ColumnWriter::Field;
  static constexpr std::size_t most_kept_text = std::size_t{4} << 20U;

  static std::size_t row_number(std::string_view text) { return load<ArrowBatch::RowNumber>(text.data()); }

  static bool may_be_nested(const ArrowType& type) {
    return type.kind == ArrowType::Kind::dictionary
               ? may_be_nested(type.children[0])
               : type.kind == ArrowType::Kind::json || !type.children.empty();
  }

  void use_schema(std::shared_ptr<const ArrowType> schema) {
    schema_ = std::move(schema);
    fields_.clear();
    numbers_.clear();
    has_nested_ = false;
    label_bytes_ = 0;
    for (std::size_t number = 0; number < schema_->children.size(); ++number) {
      ColumnWriter::Member member = out_.member(schema_->children[number].name);
      if (!member.is_read) continue;
      has_nested_ |= may_be_nested(schema_->children[number]);
      label_bytes_ += member.label.size() + 2 + scalars::max_scalar_length;
      fields_.push_back({std::move(member)});
      numbers_.push_back(number);
    }
  }

  void read_fields(const ArrowArray& array, std::size_t count, Bytes& text) {
    const std::size_t before = text.size();
    const std::size_t first = static_cast<std::size_t>(array.offset) + first_;
    text.room(std::min(count * text_per_row_, most_kept_text) + ArrayReader::slack);
    arrays_.start(text, record_bytes_);
    for (std::size_t field = 0; field < fields_.size(); ++field) {
      const ArrowType& type = schema_->children[numbers_[field]];
      const ArrowArray& values = *array.children[numbers_[field]];
      // Digits serve keys and outputs best, but a time would only be parsed again.
      fields_[field].values = type.kind == ArrowType::Kind::integer && type.name == time_field_
                                  ? ArrayReader::read_integers(type, values, first, count)
                                  : arrays_.read(type, values, first, count);
    }
    text_per_row_ = (text.size() - before) / count + 1;
    text_ = text.view();
  }

  RecordBatch take_rows(bool needs_checks) {
    std::vector<std::size_t> sizes(needs_checks ? out_.size() : 0);
    for (std::size_t row = 0; row < out_.size(); ++row) {
      const std::size_t at = row_number(*out_.start_row(row)) - first_;
      if (needs_checks && !check_row(at, sizes[row])) continue;
      if (const char* fault = out_.writes_events() ? add_members<true>(at) : add_members<false>(at)) {
        out_.reject_row(excerpt_of(at), fault);
      } else {
        out_.finish_row();
      }
    }
    RecordBatch records = out_.finish();
    // Keys are measured only in a record whose text is long. The values follow the rows' numbers in the
    // bytes.
    for (std::size_t row = 0; row < sizes.size() && !projection_.wants_events; ++row) {
      Frame& frame = records.frames[row];
      if (frame.reject_reason.size == 0) frame.text.size += static_cast<std::uint32_t>(sizes[row]);
    }
    return records;
  }

  Value value_of(const Field& field, std::size_t at) const {
    const ValueKind kind = field.values.kind(at);
    if (kind == ValueKind::integer) return {kind, field.values.bits(at)};
    if (!is_span(kind)) return {};
    const Span span = field.values.span(at);
    return Value::of_text(kind, {text_.data() + span.offset, span.size});
  }

  /// Returns why the record cannot be used, or null.
  template <bool WritesEvents>
  [[gnu::always_inline]] const char* add_members(std::size_t at) {
    const std::size_t most = WritesEvents ? label_bytes_ + arrays_.longest_row() : 0;
    ColumnWriter::Cursor<WritesEvents> row(out_, most);
    for (const Field& field : fields_) {
      const Value value = value_of(field, at);
      if (value.kind == ValueKind::text || value.kind == ValueKind::number) {
        row.add_in_place(field.member, value.kind, value.text);
        continue;
      }
      row.close();
      if (const char* fault = add_other(field.member, value)) return fault;
      row = {out_, most};
    }
    row.close();
    return nullptr;
  }

  [[gnu::noinline]] const char* add_other(const ColumnWriter::Member& member, const Value& value) {
    if (value.kind == ValueKind::json && (value.text.starts_with('{') || value.text.starts_with('[')))
      return out_.add_nested(member, value.text);
    out_.add(member, value);
    return nullptr;
  }

  /// Adds up the size of the row's values. Returns false if it has rejected the row.
  bool check_row(std::size_t at, std::size_t& size) {
    for (const Field& field : fields_) {
      size += value_of(field, at).text.size();
      const auto fault = field.values.kind(at) == ValueKind::bad
                             ? static_cast<ArrayReader::Fault>(field.values.bits(at))
                             : ArrayReader::Fault::none;
      if (fault == ArrayReader::Fault::none && size <= record_bytes_) continue;
      out_.reject_row(
          excerpt_of(at),
          fault == ArrayReader::Fault::not_utf8
              ? fmt::format("the text in `{}` is not UTF-8", field.member.name)
              : fmt::format("with `{}`, the record is longer than `limits.record_bytes`, {} bytes",
                            field.member.name, record_bytes_));
      return false;
    }
    return true;
  }

  /// The short values of a rejected row, by which a person can find it.
  std::string excerpt_of(std::size_t at) const {
    constexpr std::size_t shown = 200;
    std::string members;
    for (const Field& field : fields_) {
      const Value value = value_of(field, at);
      if (value.is_null() || members.size() + value.text.size() > shown) continue;
      members.append(field.member.label.view()).append(value.json());
    }
    return '{' + members.erase(0, 1) + '}';
  }

  const Projection& projection_;
  std::string time_field_;
  ColumnWriter out_;
  ArrayReader arrays_;
  std::shared_ptr<const ArrowType> schema_;
  std::vector<Field> fields_;         ///< Those that are read.
  std::vector<std::size_t> numbers_;  ///< Theirs in the schema.
  bool has_nested_ = false;
  std::size_t label_bytes_ = 0;  ///< The most that an event takes beside its long values.
  std::size_t record_bytes_ = 0;
  std::size_t first_ = 0;         ///< The row of the Arrow batch at which the fields' values start.
  std::string_view text_;         ///< What those point into.
  std::size_t text_per_row_ = 0;  ///< In the last chunk.
  Bytes spare_;
};

}  // namespace

Chunk make_arrow_chunk(std::shared_ptr<const ArrowBatch> batch, std::size_t first, std::size_t count,
                       Position position) {
  constexpr std::size_t size = sizeof(ArrowBatch::RowNumber);
  Chunk chunk{.format = std::move(batch)};
  std::vector<Frame> frames;
  frames.reserve(count);
  char* out = chunk.bytes.room(count * size);
  for (std::size_t row = 0; row < count; ++row, ++position.value) {
    Frame& frame = frames.emplace_back();
    prefetch_line(&frame + 8 * prefetch_distance);
    frame.position = position;
    frame.text = Span::between(row * size, (row + 1) * size);
    out = store(out, static_cast<ArrowBatch::RowNumber>(first + row));
  }
  chunk.bytes.commit(out);
  chunk.frames = std::move(frames);
  return chunk;
}

std::unique_ptr<FormatDecoder> make_arrow_decoder(const SourcePlan& source, const Projection& projection) {
  return std::make_unique<ArrowDecoder>(source, projection);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the table of formats gives it its signature.
std::unique_ptr<Framer> refuse_parquet_stream(const Framing& framing, FramerState /*state*/) {
  throw Failure(framing.name + " cannot be read as Parquet, whose index is at its end: save it as a file, " +
                "and leave its compression to the writer");
}

}  // namespace tidegate
