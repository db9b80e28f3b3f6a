#pragma once

#include <bit>
#include <cstring>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"
#include "base/bytes.hpp"
#include "base/failure.hpp"
#include "base/fast_text.hpp"
#include "base/prefetch.hpp"
#include "base/value.hpp"

namespace tidegate {

/// Where a column's values are. A loop that writes text keeps this in registers, whereas it would have to
/// fetch the column's own members again after each byte.
template <class Slot, class Kind>
struct ColumnPointers {
  Span span(std::size_t row) const {
    return {static_cast<std::uint32_t>(slots[row]), static_cast<std::uint32_t>(slots[row] >> 32U)};
  }
  void set(std::size_t row, ValueKind kind, std::uint64_t bits) const {
    slots[row] = bits;
    kinds[row] = kind;
  }
  void set(std::size_t row, ValueKind kind, std::size_t offset, std::size_t size) const {
    set(row, kind, size << 32U | offset);
  }

  Slot* slots = nullptr;
  Kind* kinds = nullptr;
};
using ColumnView = ColumnPointers<const std::uint64_t, const ValueKind>;
using ColumnTarget = ColumnPointers<std::uint64_t, ValueKind>;

/// One field of many rows: a kind and a slot of eight bytes for each. A slot holds an integer, a double, or a
/// span of the batch's bytes. So a column of one numeric type is Arrow's array as it stands, and the kinds
/// are the masks of null and of bad values.
class Column {
 public:
  Column() = default;
  /// All its values are null.
  explicit Column(std::size_t rows) : memory_(rows + (rows + 7) / 8), rows_(rows) {
    if (rows > 0) std::memset(kinds(), 0, static_cast<std::uint32_t>(rows));
  }

  std::size_t size() const { return rows_; }
  ValueKind kind(std::size_t row) const {
    return reinterpret_cast<const ValueKind*>(memory_.data() + rows_)[row];
  }
  std::uint64_t bits(std::size_t row) const { return memory_[row]; }
  Span span(std::size_t row) const {
    return {static_cast<std::uint32_t>(memory_[row]), static_cast<std::uint32_t>(memory_[row] >> 32U)};
  }
  ColumnView view() const {
    return {memory_.data(), reinterpret_cast<const ValueKind*>(memory_.data() + rows_)};
  }
  ColumnTarget target() { return {memory_.data(), kinds()}; }
  void prefetch() const { prefetch_all(memory_); }
  /// `bytes` are those of the column's batch.
  [[gnu::always_inline]] Value value(std::size_t row, const Bytes& bytes) const {
    const ValueKind found = kind(row);
    if (is_span(found)) return Value::of_text(found, bytes[span(row)]);
    return {found, found == ValueKind::null ? 0 : bits(row)};
  }

  void set(std::size_t row, ValueKind kind, std::uint64_t bits = 0) {
    memory_[row] = bits;
    kinds()[row] = kind;
  }
  void set(std::size_t row, ValueKind kind, Span span) {
    set(row, kind, std::uint64_t{span.size} << 32U | span.offset);
  }
  /// Copies the value's text, which must not be a part of `bytes`, to their end.
  void set(std::size_t row, const Value& value, Bytes& bytes) {
    if (!is_span(value.kind)) return set(row, value.kind, value.bits);
    ensure(bytes.size() < Span::max_bytes, "a batch has outgrown its offsets");
    set(row, value.kind, append_short(bytes, value.text));
  }

 private:
  ValueKind* kinds() { return reinterpret_cast<ValueKind*>(memory_.data() + rows_); }

  Buffer<std::uint64_t> memory_;  ///< The slots, and then the kinds.
  std::size_t rows_ = 0;
};

/// Columns of one length, and the text that they point into.
struct ColumnBatch {
  ColumnBatch() = default;
  /// All its values are null.
  ColumnBatch(std::size_t width, std::size_t rows) {
    columns.reserve(width);
    while (columns.size() < width) columns.emplace_back(rows);
  }

  Value value(std::size_t column, std::size_t row) const { return columns[column].value(row, bytes); }
  void set(std::size_t column, std::size_t row, const Value& value) {
    columns[column].set(row, value, bytes);
  }

  void prefetch() const {
    for (const Column& column : columns) column.prefetch();
    prefetch_all(bytes);
  }

  std::vector<Column> columns;
  Bytes bytes;
};

/// Texts that are only appended, in Arrow's layout: their bytes in a row, and where each one ends.
class TextColumn {
 public:
  TextColumn() = default;
  /// The texts that these rows of `spans` have in `from`.
  TextColumn(const Bytes& from, const Buffer<Span>& spans, SelectionView rows) : ends_(rows.size()) {
    const char* const text = from.data();
    Buffer<Span> picked(rows.size());
    std::size_t total = 0;
    for (std::size_t at = 0; at < rows.size(); ++at) {
      const Span span = picked[at] = spans[rows[at]];
      prefetch_line(text + span.offset);
      total += span.size;
      ends_[at] = static_cast<std::uint32_t>(total);
    }
    ensure(total < Span::max_bytes, "a batch has outgrown its offsets");
    if (total == 0) return;
    char* out = bytes_.room(total);
    for (const Span span : picked) out = copy_padded(out, {text + span.offset, span.size});
    bytes_.commit(out);
  }

  void prefetch() const { prefetch_all(ends_, bytes_); }
  std::size_t size() const { return ends_.size(); }
  bool empty() const { return ends_.empty(); }
  std::size_t total_bytes() const { return bytes_.size(); }
  std::string_view operator[](std::size_t row) const {
    return bytes_[Span::between(row == 0 ? 0 : ends_[row - 1], ends_[row])];
  }

  void reserve(std::size_t rows, std::size_t bytes) {
    ends_.reserve(rows);
    bytes_.room(bytes);
  }
  void push_back(std::string_view text) {
    append_short(bytes_, text);
    finish_row();
  }
  /// What is appended here becomes a row at the next `finish_row`.
  Bytes& open_row() { return bytes_; }
  void finish_row() {
    ensure(bytes_.size() < Span::max_bytes, "a batch has outgrown its offsets");
    ends_.push_back(static_cast<std::uint32_t>(bytes_.size()));
  }

 private:
  Buffer<std::uint32_t> ends_;
  Bytes bytes_;
};

}  // namespace tidegate
