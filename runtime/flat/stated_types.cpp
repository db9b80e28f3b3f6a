#include "runtime/flat/stated_types.hpp"

#include "formats/arrow/arrow_batch.hpp"
#include "formats/folder_fields.hpp"

namespace tidegate {

void StatedTypes::state(const ColumnType& type) {
  if (type.kind == ColumnType::Kind::record) record.widen(type);
}

bool StatedTypes::add_schema(const std::shared_ptr<const MessageSchema>& schema, std::string_view value) {
  // In Protobuf, the first bytes say which of its messages a value is.
  constexpr std::size_t index_bytes = 2;
  const std::string indexes(value.starts_with('\0') ? "" : value.substr(0, index_bytes));
  if (!schema || !schemas_.insert({schema, indexes}).second) return false;
  try {
    const ColumnType type = schema->record_type(value);
    // Debezium's schema is of its envelope.
    state(is_debezium_ ? type.field("after") : type);
  } catch (const Undecodable&) {
    return false;
  }
  return true;
}

StatedTypes::Told StatedTypes::add(const Chunk& chunk) {
  const auto* in_folder = dynamic_cast<const FolderFormat*>(chunk.format.get());
  const ChunkFormat* format = in_folder != nullptr ? in_folder->inner.get() : chunk.format.get();
  if (const auto* arrow = dynamic_cast<const ArrowBatch*>(format)) {
    if (last_arrow_ == arrow->schema) return Told::before;
    state(arrow->schema->column_type());
    if (!chunk.frames.empty()) last_arrow_ = arrow->schema;
    return Told::all;
  }
  const auto* schemas = dynamic_cast<const SchemaSet*>(format);
  if (schemas == nullptr || chunk.frames.empty()) return Told::not_all;
  if (schemas->is_of_file)
    return is_debezium_ ? Told::not_all : add_schema(schemas->own, {}) ? Told::all : Told::before;
  for (const Frame& frame : chunk.frames) {
    const std::string_view message = chunk.bytes[frame.text];
    const auto known =
        has_confluent_header(message) ? schemas->by_id.find(schema_id_of(message)) : schemas->by_id.end();
    if (known != schemas->by_id.end()) add_schema(known->second, message.substr(confluent_header_bytes));
  }
  return Told::not_all;
}

}  // namespace tidegate
