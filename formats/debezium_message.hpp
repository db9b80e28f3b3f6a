#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/time.hpp"

namespace tidegate::debezium {

/// Why a message is rejected. It never leaves the decoder.
struct Unusable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Where a change was made. A part that the connector does not name is empty.
struct TableName {
  std::string_view database, schema, table;

  std::string qualified() const;
  /// Whether `pattern`, which may have wildcards, names it with or without its schema and database.
  bool matches(const std::string& pattern) const;
};

/// One line of a Debezium stream. Its texts are parts of that line; those of null members are empty.
struct Message {
  enum class Kind : std::uint8_t {
    no_change,  ///< A tombstone, DDL, a transaction boundary, a logical message or the connector's heartbeat.
    watermark,
    put,
    erase,
    truncate,
  };

  Kind kind = Kind::no_change;
  bool from_snapshot = false;
  bool from_mongodb = false;
  std::string_view schema, payload, before, after;
  TableName table;
  EventTime committed;  ///< By the database's clock; minus infinity if it is not given.
  EventTime captured;   ///< By the connector's clock. Read only if `committed` is not given.
};

/// Takes a valid JSON object apart. Throws Unusable.
Message read_message(std::string_view line);

}  // namespace tidegate::debezium
