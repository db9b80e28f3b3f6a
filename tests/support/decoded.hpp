#pragma once

#include "formats/record_decoder.hpp"

namespace tidegate::testing {

/// The chunk with its records as JSON. One that is JSON already is left as it is, valid or not.
inline Chunk decoded(Chunk chunk, const SourcePlan& source = {}) {
  if (!chunk.format) return chunk;
  Projection projection;
  projection.wants_events = true;
  RecordBatch records = RecordDecoder(source, projection).decode(std::move(chunk));
  return {std::move(records.bytes), std::move(records.frames)};
}

}  // namespace tidegate::testing
