#pragma once

#include <cstdint>
#include <vector>

#include "messages/bytes.hpp"
#include "messages/span.hpp"
#include "messages/time.hpp"

namespace tidegate {

/// One record as its reader framed it. Every format becomes JSON text here.
struct Frame {
  Position position;
  Span text;    ///< One line of JSON, not yet validated; with `reason`, the raw record, in any bytes.
  Span reason;  ///< Not empty if the reader could not make JSON of the record.
};

/// Consecutive whole records of one partition.
struct Chunk {
  Bytes bytes;
  std::vector<Frame> frames;
};

}  // namespace tidegate
