#pragma once

#include <memory>

namespace tidegate {

/// The token of backpressure. It travels with a chunk and with every message made from that chunk. When the
/// last copy is destroyed, the chunk has been processed and its reader may send another. State never keeps a
/// credit, so held triggers block no queue.
using Credit = std::shared_ptr<void>;

}  // namespace tidegate
