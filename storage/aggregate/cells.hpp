#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "base/number.hpp"
#include "plan/plan.hpp"

// The payload of a row that is aggregated: one cell for each field that the aggregates name. A cell is a
// tag byte and then those that it has of: a Number, a sortable value, a key text. The last two follow their
// 4-byte lengths.
namespace tidegate {

class TimeReader;

/// A field that aggregates read, and what they need of it.
struct Column {
  std::string field;
  bool sums = false;
  bool orders = false;
  bool distinct = false;
  /// With the next two, set only where cells are made. Without it no text is a time.
  const TimeReader* times = nullptr;
  bool is_event_time = false;  ///< Text that fits the source's `time_format` is a time, even if all digits.
  bool has_base64_decimals = false;  ///< Debezium sends a decimal as base64, which must not pass for text.
};

/// The distinct fields of a feature's aggregates, in the order of their cells.
std::vector<Column> columns_of(const FeaturePlan& feature);

/// Appends the cell of a JSON value; the empty text is null. Returns false if the column computes with its
/// values and cannot use this one.
bool append_cell(Bytes& out, const Column& column, std::string_view json);
/// Appends a cell that stands for whatever the row's previous version held.
void append_unchanged_cell(Bytes& out);
/// Whether any bytes are just `count` whole cells. `Cell::take` relies on that.
bool are_cells(std::string_view bytes, std::size_t count);

struct Cell {
  static constexpr std::uint8_t present = 1;
  static constexpr std::uint8_t has_number = 2;
  static constexpr std::uint8_t has_text = 4;
  static constexpr std::uint8_t unchanged = 8;
  static constexpr std::uint8_t has_sortable = 16;

  std::uint8_t tag = 0;
  Number number;
  std::string_view sortable;
  std::string_view text;

  bool is(std::uint8_t flag) const { return (tag & flag) != 0; }

  /// Reads the cell at `cursor`, and moves that past it.
  static Cell take(const char*& cursor) {
    Cell cell{static_cast<std::uint8_t>(*cursor++)};
    if (cell.is(has_number)) {
      std::memcpy(&cell.number, cursor, sizeof(Number));
      cursor += sizeof(Number);
    }
    if (cell.is(has_sortable)) cell.sortable = take_text(cursor);
    if (cell.is(has_text)) cell.text = take_text(cursor);
    return cell;
  }
  /// Takes the first cell off `payload`.
  static Cell take(std::string_view& payload) {
    const char* cursor = payload.data();
    const Cell cell = take(cursor);
    payload.remove_prefix(static_cast<std::size_t>(cursor - payload.data()));
    return cell;
  }

 private:
  static std::string_view take_text(const char*& cursor) {
    std::uint32_t size = 0;
    std::memcpy(&size, cursor, sizeof size);
    cursor += sizeof size + size;
    return {cursor - size, size};
  }
};

}  // namespace tidegate
