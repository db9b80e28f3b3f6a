#pragma once

#include <string>

#include "base/bytes.hpp"
#include "base/varint.hpp"
#include "messages/rows.hpp"

// Rows as the state stores them; docs/state-format.md gives the layout. Each row is written as its difference
// from the one before it in its block.
namespace tidegate {

/// Appends rows to one block.
class RowEncoder {
 public:
  /// With `has_same_key`, the row has the key of the one before it, which is then not written again.
  void append(Bytes& out, const RowView& row, bool has_same_key = false);

 private:
  std::uint64_t time_ = 0;
  std::uint64_t position_ = 0;
};

/// Reads the rows of one block. Throws a Failure if its bytes are not rows.
class RowDecoder {
 public:
  explicit RowDecoder(std::string_view block) : rest_(block) {}

  bool done() const { return rest_.empty(); }
  /// The row's texts point into the block.
  RowView next();

 private:
  std::uint64_t take_number();
  std::string_view take_bytes(std::uint64_t count);
  std::string_view take_text() { return take_bytes(take_number()); }

  std::string_view rest_;
  RowView last_{.stamp = {.time = {0}, .position = {0}}};
};

template <class Visit>
void for_each_row(std::string_view block, Visit visit) {
  for (RowDecoder rows(block); !rows.done();) visit(rows.next());
}

}  // namespace tidegate
