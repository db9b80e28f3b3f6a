#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/failure.hpp"
#include "messages/chunk.hpp"
#include "plan/column_type.hpp"

namespace tidegate {

class ColumnWriter;
struct RecordBatch;

/// A schema that is not valid, or is beyond a limit.
class BadSchema : public Failure {
 public:
  using Failure::Failure;
};

/// A value that does not fit its schema, or is beyond a limit. It costs one record.
class Undecodable : public Failure {
 public:
  using Failure::Failure;
};

[[noreturn, gnu::cold]] void refuse_value(const char* reason);

/// A schema that another one refers to.
struct SchemaReference {
  std::string name;
  std::string text;
};

/// Adds the fields of records of one schema to the current row of a ColumnWriter. One thread uses it.
class RowDecoder {
 public:
  virtual ~RowDecoder() = default;

  /// `record` must be a part of the writer's chunk. Throws Undecodable.
  virtual void decode(std::string_view record) = 0;
};

/// Decodes a chunk whose records all have one schema, faster than a RowDecoder does. It makes no digests. One
/// thread uses it.
class ChunkDecoder {
 public:
  virtual ~ChunkDecoder() = default;

  /// Returns false, and leaves the chunk as it was, if any record has to be rejected.
  virtual bool decode(Chunk& chunk, RecordBatch& records) = 0;
};

/// A writer's schema, compiled. It never changes, so any thread may use it.
class MessageSchema {
 public:
  /// The most text that a schema and its references may have.
  static constexpr std::size_t max_bytes = std::size_t{1} << 20U;
  static constexpr std::size_t max_depth = 64;
  /// Types can repeat and hold themselves, so `record_type` takes what is beyond so many parts as JSON.
  static constexpr std::size_t max_type_parts = 10'000;

  virtual ~MessageSchema() = default;

  /// Appends a value as JSON. Throws Undecodable.
  virtual void append_json(Bytes& out, std::string_view value) const = 0;
  /// Null if records have no shorter way to columns than JSON. The schema and `out` must outlive the result.
  virtual std::unique_ptr<RowDecoder> compile(ColumnWriter& /*out*/) const { return nullptr; }
  /// The same for whole chunks. The integers of `time_field` are not turned into digits.
  virtual std::unique_ptr<ChunkDecoder> compile_columns(ColumnWriter& /*out*/,
                                                        std::string_view /*time_field*/) const {
    return nullptr;
  }
  /// The type of a record, as far as the schema tells it. `value` may be empty. Throws Undecodable.
  virtual ColumnType record_type(std::string_view value) const = 0;
  /// Whether values are JSON as they stand.
  virtual bool is_json() const { return false; }

  /// About the most JSON that a record gives beyond what is in proportion to its bytes.
  std::size_t allowance() const { return allowance_; }
  /// The `fields` of the schema that Kafka Connect's JSON would have, with only those that have a named type.
  /// It is empty if there are none, or the schema was not compiled for Debezium.
  const std::string& connect_fields() const { return connect_fields_; }

 protected:
  explicit MessageSchema(std::size_t text_bytes) : allowance_(2 * text_bytes + (std::size_t{16} << 10U)) {}

  std::string connect_fields_;

 private:
  std::size_t allowance_;
};

/// Keeps the JSON of one record in proportion to its bytes. Names, defaults and nulls take no bytes, so a
/// short record could otherwise stand for any amount of them.
class ExpansionLimit {
 public:
  static constexpr std::size_t max_list_length = 1'000'000;
  static constexpr std::size_t max_depth = 100;

  explicit ExpansionLimit(const MessageSchema& schema) : allowance_(schema.allowance()) {}

  /// Counts `bytes` more of JSON for a record of `record_bytes`. Throws Undecodable.
  void charge(std::size_t bytes, std::size_t record_bytes) {
    constexpr std::size_t ratio = 128;
    constexpr std::size_t most = std::size_t{64} << 20U;
    spent_ += bytes;
    if (spent_ > most || spent_ > allowance_ + ratio * record_bytes)
      refuse_value("the record unpacks to more than 128 times its size, or to more than 64 MiB");
  }
  static void check_length(std::uint64_t items) {
    if (items > max_list_length) refuse_value("a list or a map has more than 1,000,000 items");
  }
  static void check_depth(std::size_t depth) {
    if (depth > max_depth) refuse_value("the record is nested more than 100 deep");
  }
  void reset() { spent_ = 0; }
  std::size_t spent() const { return spent_; }

 private:
  std::size_t allowance_;
  std::size_t spent_ = 0;
};

/// Confluent's header is a zero byte and the schema's id, in four bytes with the highest first.
inline constexpr std::size_t confluent_header_bytes = 5;

inline bool has_confluent_header(std::string_view message) {
  return message.size() >= confluent_header_bytes && message.front() == '\0';
}

inline std::uint32_t schema_id_of(std::string_view message) {
  std::uint32_t id = 0;
  for (const char byte : message.substr(1, 4)) id = id << 8U | static_cast<unsigned char>(byte);
  return id;
}

/// The format of a chunk whose records have schemas.
struct SchemaSet final : ChunkFormat {
  /// In a topic's chunk, this byte goes before a record of `own`. A record with Confluent's header is of the
  /// schema with that id, and any other is JSON.
  static constexpr char own_mark = '\1';

  SchemaSet() : ChunkFormat(Format::avro) {}

  std::shared_ptr<const MessageSchema> own;  ///< That of a file, or of a source's `schema`.
  bool is_of_file = false;                   ///< All records are of `own`, and have no mark.
  std::map<std::uint32_t, std::shared_ptr<const MessageSchema>> by_id;
};

}  // namespace tidegate
