#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/field_reader.hpp"
#include "base/varint.hpp"
#include "formats/record_decoder.hpp"

// What a Kafka message's key and headers say of the fields that the pipeline names. In a chunk, these parts
// are a series that ends with a zero. Each is the field's number in `SourcePlan::fields` plus 1, a size, and
// that many bytes of JSON.
namespace tidegate {

inline constexpr std::string_view kafka_key_field = "$kafka_key";
inline constexpr std::string_view kafka_header_prefix = "$kafka_headers.";

/// Whether the name is `$kafka_key`, or reaches into it.
inline bool names_kafka_key(std::string_view name) {
  return name.substr(0, name.find('.')) == kafka_key_field;
}

inline bool names_message_part(std::string_view name) {
  return names_kafka_key(name) || name.starts_with(kafka_header_prefix);
}

/// `json` must be valid, and on one line.
inline void append_message_part(Bytes& parts, std::size_t field, std::string_view json) {
  parts.commit(write_varint(write_varint(parts.room(2 * max_varint_length), field + 1), json.size()));
  parts.append(json);
}

inline void attach_message_parts(std::string_view parts, Frame& frame, Chunk& chunk) {
  frame.message_parts = chunk.bytes.append(parts).offset + 1;
  chunk.bytes.append('\0');
}

/// What was attached to a frame of this chunk. Empty if it has no parts.
std::string_view message_parts_of(const Frame& frame, const Chunk& chunk);

/// Decodes chunks that have such parts, and gives each record the fields that it lacks. They join its event,
/// since a held trigger is restored from that alone. One thread uses it.
class MessagePartsDecoder final : public FormatDecoder {
 public:
  /// The source must outlive it.
  MessagePartsDecoder(const SourcePlan& source, const Projection& projection);

  RecordBatch decode(Chunk chunk) override;

 private:
  /// Decoders may drop the chunk's bytes, so the parts move to `parts_`.
  void set_aside(Chunk& chunk);
  void complete(RecordBatch& batch, std::size_t row);

  const SourcePlan& source_;
  std::size_t wanted_columns_;
  /// With every named field, so that a record's event is the same for whoever reads it.
  Projection projection_;
  std::vector<FieldId> columns_;  ///< For each named field.
  RecordDecoder values_{source_, projection_};
  FieldReader reader_{FieldReader::Origin::outside};
  std::vector<FieldId> in_reader_;  ///< For each column.
  Bytes parts_, added_, event_;
};

}  // namespace tidegate
