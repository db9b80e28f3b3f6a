#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/field_reader.hpp"
#include "connectors/kafka/key_fields.hpp"
#include "connectors/registry/schema_lookup.hpp"
#include "formats/debezium_changes.hpp"
#include "formats/framer.hpp"

namespace tidegate::kafka {

/// One message of a topic. A part is absent if it is null.
struct MessageView {
  using Part = std::optional<std::string_view>;

  Part value;
  Part key;
  std::span<const Part> headers;  ///< One for each of `MessageFramer::header_names`, or none at all.
};

/// Where the schemas of a topic's messages come from. Both may be unset.
struct TopicSchemas {
  std::shared_ptr<const MessageSchema> own;  ///< The source's `schema`.
  registry::FindSchema find;
};

/// Turns one partition's messages into frames. It does no I/O, and one thread uses it.
class MessageFramer {
 public:
  /// `header` is what `header()` returned in an earlier run.
  MessageFramer(Framing framing, std::string header, TopicSchemas schemas = {});
  MessageFramer(const MessageFramer&) = delete;
  MessageFramer& operator=(const MessageFramer&) = delete;

  /// Appends the frame of one message, with the position and times of `metadata`. A blank value gives none.
  /// Returns false, having done nothing, if the message has to wait for the registry.
  bool add(const MessageView& message, const Frame& metadata, Chunk& chunk);
  /// The same for a value alone, where there is no registry.
  void add(std::string_view value, const Frame& metadata, Chunk& chunk) {
    add(MessageView{value}, metadata, chunk);
  }

  /// Whether the chunk should take no more, since a few bytes with a schema can stand for much more as JSON.
  bool is_full(const Chunk& chunk) const { return chunk.frames.size() >= max_frames_; }
  /// The headers that the pipeline names.
  const std::vector<std::string>& header_names() const { return header_names_; }
  std::string header() const { return tables_ ? tables_->table() : std::string(); }

 private:
  // These two are for a message with nothing wanted of its key or headers, and return false for any other
  // value.
  /// An object on one line.
  bool add_plain_json(std::string_view value, const Frame& metadata, Chunk& chunk) const;
  /// A record of the source's own schema, or of the same one as the last record.
  bool add_known_binary(std::string_view value, const Frame& metadata, Chunk& chunk) const;
  void add_binary(std::string_view value, const Frame& frame, Chunk& chunk) const;
  /// What the registry says of a key or a value. Nothing while it has not answered.
  std::optional<registry::SchemaLookup> look_up(std::string_view bytes);
  void make_room_for(const MessageSchema& schema);
  bool reads_key(const MessageView& message) const;
  /// These throw Undecodable.
  void read_key(std::string_view key, const registry::SchemaLookup& found);
  void attach_parts(const MessageView& message, bool has_key, Frame& frame, Chunk& chunk);
  void add_value(std::string_view value, const registry::SchemaLookup& found, const Frame& frame,
                 Chunk& chunk);
  void add_tombstone(Frame frame, Chunk& chunk);
  void add_json(std::string_view json, const Frame& frame, Chunk& chunk);
  void add_change(std::string_view value, const MessageSchema& schema, const Frame& frame, Chunk& chunk);
  static void add_msgpack(std::string_view value, Frame frame, Chunk& chunk);
  /// Whether the last key, which is a Debezium tombstone's, may be of a table that the source reads.
  bool is_of_own_table() const;

  Framing framing_;
  registry::FindSchema find_schema_;
  std::shared_ptr<const SchemaSet> schemas_;  ///< Replaced for each new schema, since chunks share it.
  std::optional<std::uint32_t> last_binary_schema_;
  std::size_t max_frames_ = static_cast<std::size_t>(-1);
  KeyFields key_;
  std::vector<std::string> header_names_;
  std::vector<std::size_t> header_fields_;  ///< Their numbers among the source's named fields.
  std::optional<debezium::FirstTableFinder> tables_;
  std::optional<FieldReader> validator_;
  Bytes line_, json_, parts_;
};

}  // namespace tidegate::kafka
