#pragma once

#include <cstdint>
#include <vector>

#include "base/bytes.hpp"
#include "base/span.hpp"
#include "base/time.hpp"

namespace tidegate {

/// What a format that carries its own operations says about a record.
enum class ChangeKind : std::uint8_t {
  unstated,      ///< The source's settings decide.
  put,           ///< An insert or an update.
  snapshot_put,  ///< A row that was already there: never a trigger.
  erase,
  erase_old_key,  ///< The first half of a changed primary key. Its `put` follows at the same position.
  truncate,       ///< Every row is deleted. `text` is `{}`.
  heartbeat,      ///< Only moves the watermark, as a row at this time would.
};

/// One record as its reader framed it. Every format becomes JSON text here.
struct Frame {
  Position position;
  Span text;           ///< One line of JSON, not yet validated; with `reason`, the raw record, in any bytes.
  Span reject_reason;  ///< Not empty if the reader could not make JSON of the record.
  Span envelope;       ///< A JSON object to find the time, revision and arrival in, if `text` lacks them.
  ChangeKind change = ChangeKind::unstated;
  bool compacted = false;  ///< Compaction may have removed records before it, in favour of this one.
  ArrivalTime appended;    ///< When a broker took the record, if it says so.
  EventTime time;          ///< The format's own time, for a source that names no time field.
  ArrivalTime timestamp;   ///< A Kafka message's, whether its producer or the broker set it.
};

/// Consecutive whole records of one partition.
struct Chunk {
  Bytes bytes;
  std::vector<Frame> frames;
};

}  // namespace tidegate
