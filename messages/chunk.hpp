#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/bytes.hpp"
#include "base/time.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// The kind of change that a record is, in a format that states it, such as Debezium.
enum class ChangeKind : std::uint8_t {
  unstated,      ///< The source's settings decide.
  put,           ///< An insert or an update.
  snapshot_put,  ///< A row of the database's initial snapshot. It is never a trigger.
  erase,
  erase_old_key,  ///< The first half of a changed primary key. Its `put` follows at the same position.
  truncate,       ///< Every row is deleted. `text` is `{}`.
  heartbeat,      ///< Only moves the watermark, as a row at this time would.
};

/// Where one record is in its chunk, and what is known of it apart from its fields.
struct Frame {
  Position position;
  Span text;           ///< The record in its format, not yet validated.
  Span reject_reason;  ///< Why it cannot be decoded; empty if nothing speaks against that so far.
  Span envelope;       ///< A JSON object to find the time, revision and arrival in, if `text` lacks them.
  ChangeKind change = ChangeKind::unstated;
  bool compacted = false;     ///< Log compaction may have removed earlier records that this one replaces.
  bool is_tombstone = false;  ///< A Kafka message without a value.
  bool is_degraded = false;   ///< It was made from a degraded decision.
  /// Where in the chunk's bytes the Kafka message's key and headers are, plus 1. With 0 it has none, or
  /// nobody reads them.
  std::uint32_t message_parts = 0;
  ArrivalTime appended;   ///< The broker's log-append time, if it gives one.
  EventTime time;         ///< The format's own time, for a source that names no time field.
  ArrivalTime timestamp;  ///< The Kafka message's timestamp, whether its producer or the broker set it.
};

/// How a chunk's records are written. A format whose decoder has to know something of the earlier bytes, such
/// as a header, derives from this. The chunks of an input share one, so any thread may use it.
struct ChunkFormat {
  explicit ChunkFormat(Format kind) : format(kind) {}
  virtual ~ChunkFormat() = default;

  Format format;
};

/// Consecutive whole records of one partition.
struct Chunk {
  Bytes bytes;
  std::vector<Frame> frames;
  std::shared_ptr<const ChunkFormat> format;  ///< Null for JSON.
};

/// The token of backpressure. It travels with a chunk and with every message made from that chunk. When the
/// last copy is destroyed, the chunk has been processed and its reader may send another. State never keeps a
/// credit, so held triggers block no queue.
using Credit = std::shared_ptr<void>;

}  // namespace tidegate
