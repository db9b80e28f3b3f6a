#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/schemas/message_schema.hpp"

namespace tidegate::avro {

enum class Kind : std::uint8_t {
  null,
  boolean,
  integer,  ///< An `int` or a `long`.
  float32,
  float64,
  string,
  bytes,
  fixed,
  enumeration,
  record,
  array,
  map,
  choice,  ///< A union.
};

enum class Logical : std::uint8_t { none, decimal, date, time, timestamp, local_timestamp, uuid, duration };

struct Type {
  Kind kind = Kind::null;
  Logical logical = Logical::none;
  std::int32_t scale = 0;       ///< Of a decimal.
  std::int64_t per_second = 1;  ///< Of a time or a timestamp.
  std::size_t size = 0;         ///< The bytes of a `fixed`, or of all the labels of a record.
  /// A record's fields, a union's branches, or the one type of an array's or a map's items.
  std::vector<const Type*> parts;
  std::vector<std::string> names;   ///< Of a record's fields.
  std::vector<std::string> labels;  ///< The JSON before each field's value, or of each symbol of an enum.
  std::string connect_type;         ///< See connect_fields.hpp.
};

/// An Avro writer's schema.
class Schema final : public MessageSchema {
 public:
  /// Each of the `references` may use the names that those before it define. With `for_debezium`, dates and
  /// times that Kafka Connect has named stay numbers, as in its JSON. Throws BadSchema.
  explicit Schema(std::string_view text, std::span<const SchemaReference> references = {},
                  bool for_debezium = false);
  Schema(const Schema&) = delete;
  Schema& operator=(const Schema&) = delete;

  const Type& root() const { return *root_; }

  void append_json(Bytes& out, std::string_view value) const override;
  ColumnType record_type(std::string_view value) const override;
  std::unique_ptr<RowDecoder> compile(ColumnWriter& out) const override;
  std::unique_ptr<ChunkDecoder> compile_columns(ColumnWriter& out,
                                                std::string_view time_field) const override;

 private:
  std::deque<Type> types_;
  const Type* root_ = nullptr;
};

}  // namespace tidegate::avro
