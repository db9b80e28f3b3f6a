#pragma once

#include <cstddef>
#include <vector>

#include "messages/progress.hpp"
#include "messages/source_batch.hpp"

namespace tidegate {

/// What a router has to say of some triggers of one partition to a source that is made from them.
struct DecidedRecords {
  std::size_t source = 0;
  ArrivalTime read_at;  ///< When the triggers were read.
  SourceBatch batch;    ///< A record for each that has been decided, in any order.
  WeakRows weak;
  std::vector<Position> timed;  ///< Those whose timeouts have started.
};

}  // namespace tidegate
