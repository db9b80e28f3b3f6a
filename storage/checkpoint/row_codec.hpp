#pragma once

#include <string>

#include "base/bytes.hpp"
#include "base/fast_text.hpp"
#include "base/varint.hpp"
#include "messages/rows.hpp"

// Rows as the state stores them; docs/architecture.md gives the layout. Each row is written as its difference
// from the one before it in its block.
namespace tidegate {

/// Appends rows to one block.
class RowEncoder {
 public:
  /// With `has_same_key`, the row has the key of the one before it, which is then not written again.
  void append(Bytes& out, const RowView& row, bool has_same_key = false);
  /// The same for a row of a plain RowBatch, which has no flag set.
  [[gnu::always_inline]] void append_plain(Bytes& out, const RowView& row) {
    const std::string_view key = row.key;
    const std::string_view payload = row.payload;
    const std::uint64_t time = difference(row.stamp.time.nanos, time_);
    const std::uint64_t position = difference(row.stamp.position.value, position_);
    char* at = out.room(1 + 5 * max_varint_length + key.size() + payload.size());
    *at++ = static_cast<char>(Op::put);
    at = copy_padded(write_varint(at, key.size()), key);
    at = write_varint(write_varint(write_varint(at, time), row.stamp.partition), position);
    out.commit(copy_padded(write_varint(at, payload.size()), payload));
  }

 private:
  /// Differences wrap round, so the infinities need no care.
  static std::uint64_t difference(std::int64_t value, std::uint64_t& last) {
    const auto bits = static_cast<std::uint64_t>(value);
    return zigzag(static_cast<std::int64_t>(bits - std::exchange(last, bits)));
  }

  std::uint64_t time_ = 0;
  std::uint64_t position_ = 0;
};

/// Reads the rows of one block. Throws a Failure if its bytes are not rows.
class PackedRowDecoder {
 public:
  explicit PackedRowDecoder(std::string_view block) : rest_(block) {}

  bool done() const { return rest_.empty(); }
  /// The row lasts until the next call, and its texts point into the block.
  const RowView& next();

 private:
  std::uint64_t take_number();
  std::string_view take_bytes(std::uint64_t count);
  std::string_view take_text() { return take_bytes(take_number()); }

  std::string_view rest_;
  RowView last_{.stamp = {.time = {0}, .position = {0}}};
};

template <class Visit>
void for_each_row(std::string_view block, Visit visit) {
  for (PackedRowDecoder rows(block); !rows.done();) visit(rows.next());
}

}  // namespace tidegate
