#pragma once

#include <string_view>

#include "base/column.hpp"
#include "base/fast_text.hpp"
#include "base/value.hpp"
#include "base/varint.hpp"

// The values of one row, packed one after another, as histories and the state keep them. A cell starts with a
// tag, whose low four bits are its ValueKind. An integer follows as a zigzag varint, and a double as its
// eight bytes. The length of a text is the tag's high four bits or, if those are all set, a varint before it.
namespace tidegate {

inline constexpr unsigned long_cell = 15;
/// The most bytes that a cell takes beyond its text.
inline constexpr std::size_t max_cell_overhead = 1 + max_varint_length;

/// Returns the end.
[[gnu::always_inline]] inline char* write_cell(char* out, const Value& value) {
  const auto kind = static_cast<unsigned>(value.kind);
  if (is_span(value.kind)) {
    const std::size_t size = value.text.size();
    *out++ = static_cast<char>(kind | std::min<std::size_t>(size, long_cell) << 4U);
    return copy_text(size < long_cell ? out : write_varint(out, size), value.text);
  }
  *out++ = static_cast<char>(kind);
  if (value.kind == ValueKind::integer) return write_varint(out, zigzag(value.integer()));
  return value.kind == ValueKind::real ? store(out, value.bits) : out;
}

[[gnu::always_inline]] inline void append_cell(Bytes& out, const Value& value) {
  out.commit(write_cell(out.room(max_cell_overhead + value.text.size()), value));
}

/// The same for a row of a column. `text` is the start of its batch's bytes.
[[gnu::always_inline]] inline void append_cell(Bytes& out, ColumnView column, std::size_t row,
                                               const char* text) {
  const ValueKind kind = column.kinds[row];
  if (!is_span(kind)) return out.commit(write_cell(out.room(max_cell_overhead), {kind, column.slots[row]}));
  const Span span = column.span(row);
  char* at = out.room(max_cell_overhead + span.size);
  *at++ = static_cast<char>(static_cast<unsigned>(kind) | std::min(span.size, long_cell) << 4U);
  if (span.size >= long_cell) at = write_varint(at, span.size);
  out.commit(copy_padded(at, {text + span.offset, span.size}));
}

/// Reads a cell that is known to be sound, and moves `cursor` past it.
[[gnu::always_inline]] inline Value read_cell(const char*& cursor) {
  const auto tag = static_cast<std::uint8_t>(*cursor++);
  const auto kind = static_cast<ValueKind>(tag & 0x0FU);
  if (is_span(kind)) {
    const std::size_t size = tag >> 4U == long_cell ? read_varint(cursor) : tag >> 4U;
    cursor += size;
    return Value::of_text(kind, {cursor - size, size});
  }
  if (kind == ValueKind::integer) return Value::of_integer(unzigzag(read_varint(cursor)));
  if (kind != ValueKind::real) return {kind};
  cursor += sizeof(double);
  return {kind, load<std::uint64_t>(cursor - sizeof(double))};
}

/// Takes a cell off the front of any bytes. Returns nothing if they start with none.
std::optional<Value> take_cell(std::string_view& bytes);

/// Calls `visit(column, value)` for each of a row's cells, which must be sound.
template <class Visit>
[[gnu::always_inline]] inline void for_each_cell(std::string_view cells, Visit visit) {
  const char* cursor = cells.data();
  for (std::size_t column = 0; cursor != cells.data() + cells.size(); ++column)
    visit(column, read_cell(cursor));
}

/// Appends the cells of one row of a batch.
void append_row(Bytes& out, const ColumnBatch& batch, std::size_t row);

/// The inverse. There must be no more cells than columns.
[[gnu::always_inline]] inline void set_row(ColumnBatch& batch, std::size_t row, std::string_view cells) {
  ensure(batch.bytes.size() < Span::max_bytes, "a batch has outgrown its offsets");
  // One copy of all the cells costs less than one of each text.
  const std::size_t copy = append_short(batch.bytes, cells).offset;
  Column* const columns = batch.columns.data();
  for_each_cell(cells, [&](std::size_t column, const Value& value) {
    const ColumnTarget target = columns[column].target();
    if (!is_span(value.kind)) return target.set(row, value.kind, value.bits);
    target.set(row, value.kind, copy + static_cast<std::size_t>(value.text.data() - cells.data()),
               value.text.size());
  });
}

}  // namespace tidegate
