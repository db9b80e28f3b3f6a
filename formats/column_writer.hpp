#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fast_text.hpp"
#include "base/field_reader.hpp"
#include "messages/record_batch.hpp"

namespace tidegate {

/// Fills a batch with the members of records, for the decoder of any format that is not JSON. It finds their
/// columns, and writes the events and the digests if those are wanted.
class ColumnWriter {
 public:
  /// What to do with the members of one name.
  struct Member {
    std::string name;
    Bytes label;             ///< The JSON that goes before its value.
    std::size_t column = 0;  ///< 0 if it is not wanted.
    bool is_digested = false;
    bool is_read = false;  ///< Otherwise `add` would ignore it.
  };

  /// One member of all the rows.
  struct Field {
    Member member;
    Column values;  ///< Of no use unless the member is read.
  };

  template <bool WritesEvents>
  class Cursor;

  /// The projection must outlive it.
  explicit ColumnWriter(const Projection& projection);

  Member member(std::string_view name) const;
  bool writes_events() const { return writes_events_; }

  void start(Chunk chunk);
  std::size_t size() const { return batch_.size(); }

  /// Returns the record to decode, or nothing if its framer has rejected it.
  [[gnu::always_inline]] std::optional<std::string_view> start_row(std::size_t row) {
    row_ = row;
    if (row == 1 && writes_events_) reserve_events();
    event_begin_ = added_.size();
    const Frame& frame = batch_.frames[row];
    const std::string_view record = batch_.bytes[frame.text];
    prefetch_line(record.data() + 16 * cache_line);
    if (frame.reject_reason.size == 0) return record;
    reject_row(record, batch_.bytes[frame.reject_reason]);
    return std::nullopt;
  }
  Position position() const { return batch_.frames[row_].position; }
  /// A later member of the same name replaces an earlier one. An object or a list needs `add_nested`.
  [[gnu::always_inline]] void add(const Member& member, const Value& value) {
    if (member.is_digested && !value.is_null()) add_to_digest(member, value);
    if (!writes_events_) {
      if (member.column != 0) set(member.column, value);
      return;
    }
    char* const label = added_.room(member.label.size() + value.text.size() + max_json_overhead);
    char* const json = copy_padded(label, member.label.view());
    added_.commit(write_json(json, value));
    if (member.column == 0) return;
    if (!is_span(value.kind)) return batch_.columns[member.column].set(row_, value.kind, value.bits);
    const auto begin = static_cast<std::size_t>(json - added_.data()) + (value.is_string() ? 1 : 0);
    batch_.columns[member.column].set(row_, value.kind, Span::between(begin, begin + value.text.size()));
  }
  /// Returns why the record cannot be used, or null.
  const char* add_nested(const Member& member, std::string_view json);
  /// Forgets what has been added since `start_row`.
  void restart_row();
  [[gnu::always_inline]] void finish_row() {
    if (!writes_events_) return;
    if (added_.size() >= Span::max_bytes) ensure(false, "a batch of records has outgrown its offsets");
    const std::size_t begin = event_begin_;
    char* end = added_.room(2);
    // The first label's comma becomes the opening brace.
    char* const first = added_.data() + begin;
    end += end == first ? 1 : 0;
    added_.commit(end + 1);
    batch_.frames[row_].text = added_.since(begin);
    *first = '{';
    *end = '}';
    prefetch_lines<2>(end + 16 * cache_line);
  }
  /// In place of all the members and `finish_row`, for a record that is JSON in a Bytes. Returns why it
  /// cannot be used, or null.
  const char* finish_row_as(std::string_view json);
  /// In place of `finish_row`.
  void reject_row(std::string_view raw, std::string_view reason);

  RecordBatch finish();
  /// In place of all the rows and `finish`, if no digests are wanted, no row is rejected, and no value is an
  /// object, a list or a `real`. It takes the values, of which there must be some. Their spans are of `text`,
  /// which is all of a Bytes, and do not overlap. Without events, it must be the chunk's.
  RecordBatch finish_with(std::span<Field> fields, std::string_view text);

 private:
  void reserve_events();
  void write_events(std::span<Field> fields, std::string_view text);
  Span place(std::string_view text);
  void set(std::size_t column, const Value& value) {
    if (!is_span(value.kind)) return batch_.columns[column].set(row_, value.kind, value.bits);
    batch_.columns[column].set(row_, value.kind, place(value.text));
  }
  /// Sets the columns that `nested_` has found in `json`, of which `copy` is a copy.
  void take_nested(const char* json, Span copy);
  void add_to_digest(const Member& member, const Value& value);

  const Projection& projection_;
  bool writes_events_;
  std::shared_ptr<const ChunkFormat> format_;
  RecordBatch batch_;
  /// With events, this becomes the batch's bytes. Without, it joins them at the end.
  Bytes added_;
  std::size_t row_ = 0;
  std::size_t event_begin_ = 0;
  FieldReader nested_{FieldReader::Origin::outside};
  std::vector<FieldId> nested_fields_;  ///< For each column.
  Bytes spare_;
};

/// Adds several members of the current row, with the writer's state in registers, where each byte that is
/// written would otherwise make the compiler fetch it again. Its texts are numbers, or need no escape.
/// Nothing else may use the writer until `close`.
template <bool WritesEvents>
class ColumnWriter::Cursor {
 public:
  /// `most` is the most bytes that the members' labels and JSON can take.
  [[gnu::always_inline]] Cursor(ColumnWriter& writer, std::size_t most)
      : writer_(&writer),
        at_(writer.added_.room(most)),
        added_(writer.added_.data()),
        columns_(writer.batch_.columns.data()),
        row_(writer.row_) {}

  [[gnu::always_inline]] void close() { writer_->added_.commit(at_); }

  /// `text` must be a part of the record.
  [[gnu::always_inline]] void add_in_place(const Member& member, ValueKind kind, std::string_view text) {
    if constexpr (WritesEvents) {
      // Without a branch on the kind, which a CSV column may change from row to row.
      const std::size_t quotes = kind == ValueKind::text ? 1 : 0;
      char* const begin = copy_padded(at_, member.label.view()) + quotes;
      *(begin - quotes) = '"';
      char* const end = copy_padded(begin, text);
      *end = '"';
      at_ = end + quotes;
      set(member, kind, static_cast<std::size_t>(begin - added_), text);
    } else {
      set(member, kind, static_cast<std::size_t>(text.data() - writer_->batch_.bytes.data()), text);
    }
  }

  /// `write(char*)` writes the text, and returns its end.
  template <class Write>
  [[gnu::always_inline]] void add_written(const Member& member, ValueKind kind, Write write) {
    const bool has_quotes = WritesEvents && kind == ValueKind::text;
    if (WritesEvents) at_ = copy_padded(at_, member.label.view());
    if (has_quotes) *at_++ = '"';
    const std::string_view text(at_, write(at_));
    at_ += text.size();
    if (has_quotes) *at_++ = '"';
    const std::size_t base = WritesEvents ? 0 : writer_->batch_.bytes.size();
    set(member, kind, base + static_cast<std::size_t>(text.data() - added_), text);
  }

  /// The row must not have had a member of this name.
  [[gnu::always_inline]] void add_null(const Member& member) {
    if (WritesEvents) at_ = copy_text(copy_padded(at_, member.label.view()), "null");
  }

 private:
  [[gnu::always_inline]] void set(const Member& member, ValueKind kind, std::size_t offset,
                                  std::string_view text) {
    if (member.column != 0) columns_[member.column].target().set(row_, kind, offset, text.size());
    if (member.is_digested) [[unlikely]]
      writer_->add_to_digest(member, Value::of_text(kind, text));
  }

  ColumnWriter* writer_;
  char* at_;
  const char* added_;
  Column* columns_;
  std::size_t row_;
};

}  // namespace tidegate
