#include <vector>

#include "base/field_reader.hpp"
#include "base/record_layout.hpp"
#include "formats/debezium_meanings.hpp"
#include "formats/input_formats.hpp"
#include "formats/loose_json.hpp"
#include "formats/recoder.hpp"

namespace tidegate {
namespace {

/// Picks the wanted fields out of JSON objects. Their values stay spans of the chunk.
class JsonPicker {
 public:
  JsonPicker(const Projection& projection, bool of_envelope)
      : reader_(of_envelope ? FieldReader::Origin::own : FieldReader::Origin::outside) {
    for (std::size_t column = 1; column < projection.fields().size(); ++column) {
      const Projection::Field& field = projection.fields()[column];
      if (field.in_envelope != of_envelope) continue;
      picks_.push_back({reader_.want(field.path), column});
      wants_sent_fields_ |= !field.path.starts_with(debezium::meaning_path);
    }
    if (projection.digest_without && !of_envelope) reader_.want_digest(*projection.digest_without);
  }

  bool wants_any_of(std::string_view envelope) const {
    return wants_sent_fields_ || envelope.starts_with(debezium::meanings_start);
  }
  std::uint64_t digest() const { return reader_.digest(); }

  /// Picks the rows from this one on that have the layout of the last record, and no envelope. Returns the
  /// first row that does not.
  std::size_t pick_alike(RecordBatch& batch, std::size_t row) {
    const RecordLayout* const layout = reader_.layout();
    if (layout == nullptr) return row;
    targets_.resize(picks_.size() + 1);
    ColumnTarget* const targets = targets_.data();
    for (const auto& [field, column] : picks_)
      targets[static_cast<std::size_t>(field)] = batch.columns[column].target();
    const char* const start = batch.bytes.data();
    const auto take = [&](std::size_t field, ValueKind kind, std::string_view text) {
      targets[field].set(row, kind, static_cast<std::size_t>(text.data() - start), text.size());
    };
    for (const Frame& frame : std::span(batch.frames).subspan(row)) {
      if ((frame.reject_reason.size | frame.envelope.size) != 0) break;
      prefetch_lines<2>(start + frame.text.offset + 16 * cache_line);
      if (!layout->read({start + frame.text.offset, frame.text.size}, take)) {
        for (const Pick& pick : picks_) batch.columns[pick.column].set(row, ValueKind::null);
        break;
      }
      ++row;
    }
    return row;
  }

  /// Returns why the text is no valid object, or null.
  const char* pick(Span json, RecordBatch& batch, std::size_t row) {
    if (const char* fault = reader_.read(batch.bytes[json])) return fault;
    const char* const start = batch.bytes.data();
    const bool has_escapes = reader_.has_escapes();
    for (const auto& [field, column] : picks_) {
      const std::string_view text = reader_[field];
      if (text.empty()) continue;
      const auto offset = static_cast<std::uint32_t>(text.data() - start);
      const auto size = static_cast<std::uint32_t>(text.size());
      if (text.front() != '"') {
        batch.columns[column].set(row, text.front() <= '9' ? ValueKind::number : ValueKind::json,
                                  Span{offset, size});
      } else {
        const ValueKind kind = has_escapes ? Value::of_json(text).kind : ValueKind::text;
        batch.columns[column].set(row, kind, Span{offset + 1, size - 2});
      }
    }
    return nullptr;
  }

 private:
  struct Pick {
    FieldId field;
    std::size_t column;
  };

  FieldReader reader_;
  std::vector<Pick> picks_;
  bool wants_sent_fields_ = false;
  std::vector<ColumnTarget> targets_;  ///< By FieldId.
};

class JsonDecoder final : public FormatDecoder {
 public:
  explicit JsonDecoder(const Projection& projection)
      : projection_(projection), record_(projection, false), envelope_(projection, true) {}

  RecordBatch decode(Chunk chunk) override {
    RecordBatch batch = RecordBatch::of(std::move(chunk), projection_);
    for (std::size_t row = 0; (row = record_.pick_alike(batch, row)) < batch.size(); ++row) {
      Frame& frame = batch.frames[row];
      if (frame.reject_reason.size != 0) continue;
      const char* fault = record_.pick(frame.text, batch, row);
      if (fault != nullptr) fault = pick_again(batch, row, fault);
      if (fault == nullptr && frame.envelope.size != 0 && envelope_.wants_any_of(batch.bytes[frame.envelope]))
        fault = envelope_.pick(frame.envelope, batch, row);
      if (fault != nullptr) {
        batch.reject(row, fault);
      } else if (!batch.digests.empty()) {
        batch.digests[row] = record_.digest();
      }
    }
    return batch;
  }

 private:
  /// For a record that is not valid JSON as it stands. Returns why it cannot be used, or null.
  [[gnu::cold]] const char* pick_again(RecordBatch& batch, std::size_t row, const char* fault) {
    const std::string_view text = batch.bytes[batch.frames[row].text];
    if (is_in_other_encoding(text)) return wrong_encoding;
    if (!replace_non_finite(text, mended_)) return fault;
    const Span mended = batch.bytes.append(mended_.view());
    fault = record_.pick(mended, batch, row);
    if (fault == nullptr) batch.frames[row].text = mended;
    return fault;
  }

  Bytes mended_;
  const Projection& projection_;
  JsonPicker record_;
  JsonPicker envelope_;
};

}  // namespace

std::unique_ptr<FormatDecoder> make_json_decoder(const SourcePlan& /*source*/, const Projection& projection) {
  return std::make_unique<JsonDecoder>(projection);
}

}  // namespace tidegate
