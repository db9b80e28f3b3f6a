#pragma once

#include <memory>

namespace tidegate {

/// Travels with a chunk and with every message made from it. When the last copy is gone, the work is done
/// and the reader may send another. State never keeps one, so held triggers block no queue.
using Credit = std::shared_ptr<void>;

}  // namespace tidegate
