#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/field_reader.hpp"
#include "formats/debezium_changes.hpp"
#include "formats/framer.hpp"

namespace tidegate::kafka {

/// Turns the values of one partition's messages into frames. It does no I/O, and one thread uses it.
class MessageFramer {
 public:
  /// `header` is what `header()` returned in an earlier run.
  MessageFramer(Framing framing, std::string header);
  MessageFramer(const MessageFramer&) = delete;
  MessageFramer& operator=(const MessageFramer&) = delete;

  /// Appends the frame of one value, with the position and times of `metadata`. A blank value gives none.
  void add(std::string_view value, const Frame& metadata, Chunk& chunk);

  std::string header() const { return tables_ ? tables_->table() : std::string(); }

 private:
  static void add_msgpack(std::string_view value, Frame frame, Chunk& chunk);
  /// Copies `json` to `line_` without its line breaks, and returns null. If it is invalid, returns the error.
  const char* flatten(std::string_view json);

  Framing framing_;
  std::optional<debezium::FirstTableFinder> tables_;
  std::optional<FieldReader> validator_;
  Bytes line_;
};

}  // namespace tidegate::kafka
