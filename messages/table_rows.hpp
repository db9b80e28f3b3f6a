#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/time.hpp"
#include "base/time_span.hpp"

namespace tidegate {

/// A row on its way to a table that is written in whole files. It does not own its texts.
struct TableRow {
  /// The numbers are part of the state format.
  enum class Kind : std::uint8_t {
    // A source's record, which gets `_op` and the other columns of a landed row.
    insert,
    retract,
    update,
    erase,
    truncate,
    line,      ///< An output's line.
    revision,  ///< A window's line, which takes the place of the one that was written.
    removal,   ///< Likewise, but nothing takes its place.
    stored,    ///< It was read back from the table, and has all its columns.
    types,     ///< No row: `text` has the types that a schema states, as `ColumnType::tree_json` gives them.
  };

  bool is_record() const { return kind <= Kind::truncate; }

  Kind kind = Kind::line;
  EventTime time;      ///< It decides the row's partition.
  EventTime own_time;  ///< Whatever the table's `column` says.
  /// With `partition` and `position`, it tells a row that a table already has. Empty for an export's record.
  std::string_view origin;
  std::uint32_t partition = 0;
  std::int64_t position = 0;
  std::string_view slice;  ///< Key text.
  std::string_view text;   ///< A JSON object.
};

/// Appends a row to a block. Blocks can be joined, and are what a state and a shuffle batch hold.
void append_table_row(Bytes& block, const TableRow& row);

/// Takes the next row off a block. Throws a Failure if its bytes are no row.
TableRow take_table_row(std::string_view& block);

template <class Visit>
void for_each_table_row(std::string_view block, Visit visit) {
  while (!block.empty()) visit(take_table_row(block));
}

/// A repair's request that one slice's rows in a span of their own times go, to make room for an export's.
struct RowReplacement {
  std::uint64_t id = 0;
  std::string slice;  ///< Key text.
  TimeSpan span;
  bool is_undone = false;  ///< The export's rows go instead, and those that it replaced come back.
  std::vector<std::int64_t> positions;  ///< By partition. What the log has brought after these stays.
  TIDEGATE_FIELDS(id, slice, span, is_undone, positions)
};

}  // namespace tidegate
