#pragma once

#include "base/field_reader.hpp"
#include "base/number.hpp"
#include "base/time_text.hpp"
#include "connectors/redis/redis_connection.hpp"

// How a published record becomes a write that cannot replace a newer value. Nothing here does I/O.
namespace tidegate {

/// A write that Redis applies only if the stored version is not newer.
struct GuardedWrite {
  std::string key;
  std::string version;
  std::vector<std::string> value;  ///< A hash's names and cells in turn, or the one JSON object.

  /// `script` is the SHA-1 under which Redis has loaded `guard_script`.
  RedisCommand command(const std::string& script) const;
};

/// The Lua script that compares versions and writes in one step.
std::string guard_script(StoreLayout layout);

/// Hexadecimal text whose bytes sort as (time, revision) does.
std::string version_text(EventTime time, Number revision);

/// Turns the lines of a published feature into guarded writes. One thread uses it.
class WriteEncoder {
 public:
  /// `store` must outlive the encoder.
  explicit WriteEncoder(const StorePlan& store) : store_(store) {}

  /// For a watermark record, which is not stored, the result has an empty version.
  GuardedWrite encode(const Bytes& line);
  /// Returns one write for each key, that of its newest record. If Redis has evicted the key along with its
  /// version, an older record would pass the guard.
  std::vector<GuardedWrite> encode_newest(std::string_view lines);

 private:
  const StorePlan& store_;
  TimeReader times_{{}};
  FieldReader fields_;
  FieldId key_ = fields_.want("key");
  FieldId slice_ = fields_.want("slice");
  FieldId time_ = fields_.want("time");
  FieldId revision_ = fields_.want("revision");
  FieldId values_ = fields_.want("values");
};

}  // namespace tidegate
