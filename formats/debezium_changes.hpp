#pragma once

#include <memory>
#include <string>

#include "formats/debezium_keys.hpp"
#include "formats/debezium_meanings.hpp"
#include "formats/debezium_message.hpp"
#include "formats/debezium_row.hpp"
#include "formats/framer.hpp"

namespace tidegate::debezium {

/// The table that a partition's changes must be of: the first whose rows the source could use.
struct FirstTable final : ChunkFormat {
  FirstTable(std::string name, Position position)
      : ChunkFormat(Format::debezium), table(std::move(name)), from(position) {}

  std::string table;  ///< Empty while there is none.
  Position from;      ///< Of its first change.
};

/// Turns Debezium's messages into the rows that they change, as JSON with an envelope. One thread uses it.
class ChangeReader {
 public:
  /// The source must outlive it.
  explicit ChangeReader(const SourcePlan& source);

  /// A message gives no row, one, or two if it changes a primary key. The chunk's format must be a
  /// FirstTable.
  Chunk read(Chunk messages);

  /// The name of the message's table, if that can be a FirstTable. `line` must be followed by
  /// `Bytes::padding`.
  std::string usable_table(std::string_view line);
  /// The first table that `table` has left out, if any.
  const std::string& passed_over() const { return passed_over_; }

 private:
  /// The result points into `line`, or into this object until the next call. Throws Unusable.
  Message parse(std::string_view line);
  bool is_heartbeat(const Message& message) const;
  bool is_chosen(const TableName& table);
  void convert(const Frame& line, const FirstTable& first);
  void write_row(const Message& message);
  void emit_change(const Frame& frame, const Message& message);
  void emit(Frame frame, ChangeKind change, std::string_view row);
  Span add(std::string_view text);

  const DebeziumRules& rules_;
  bool merges_tables_;
  FieldReader validator_;
  RowWriter rows_;
  MeaningWriter meanings_;
  KeyChange keys_;
  Chunk chunk_;
  Bytes added_;  ///< Joins the chunk's bytes at the end, since growing those would move the lines being read.
  Bytes row_, before_;
  Bytes mended_;  ///< The last message, if it had numbers that JSON lacks.
  Bytes document_before_, document_after_;
  std::string_view payload_;  ///< Of the message that is being converted.
  std::string passed_over_;
};

/// Looks at a partition's messages in their order until it has found the FirstTable. After that, its chunks
/// can be decoded in any order.
class FirstTableFinder {
 public:
  /// `table` is what `table()` was in an earlier run. `framing` must outlive it.
  FirstTableFinder(const Framing& framing, std::string table)
      : framing_(framing),
        changes_(framing.source),
        first_(std::make_shared<const FirstTable>(std::move(table), Position{})) {}

  /// Looks at the chunk's frames from `begin` on, and sets its format.
  void label(Chunk& chunk, std::size_t begin = 0);
  const std::string& table() const { return first_->table; }

 private:
  const Framing& framing_;
  ChangeReader changes_;
  std::shared_ptr<const FirstTable> first_;
  bool has_warned_ = false;
};

}  // namespace tidegate::debezium
