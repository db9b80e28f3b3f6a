#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "formats/arrow/arrow_type.hpp"
#include "messages/chunk.hpp"

namespace tidegate {

/// An Arrow record batch, as the format of the chunks that name its rows. A frame's text starts with the
/// number of its row, so frames can be dropped or copied as those of any other format.
struct ArrowBatch final : ChunkFormat {
  using RowNumber = std::uint32_t;

  ArrowBatch() : ChunkFormat(Format::parquet) {}

  std::shared_ptr<const ArrowType> schema;  ///< A record, which the batches of one input share.
  std::shared_ptr<const ArrowArray> array;  ///< Valid, and of that type.
  std::size_t record_bytes = Limits{}.record_bytes;
};

/// A chunk of `count` rows from `first` on, the first of which has this position.
Chunk make_arrow_chunk(std::shared_ptr<const ArrowBatch> batch, std::size_t first, std::size_t count,
                       Position position);

}  // namespace tidegate
