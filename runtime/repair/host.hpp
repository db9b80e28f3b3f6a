#pragma once

#include <chrono>
#include <functional>

#include "base/time.hpp"

namespace tidegate {

struct Environment;
class Feeder;
class Gate;
class Stores;
struct Topology;

/// The parts of a node that its repairs use. Only the node's driving thread may use them.
struct RepairHost {
  const Topology& topology;
  const Environment& environment;
  Gate& gate;
  Feeder& feeder;
  Stores& stores;
  bool is_live = false;
  bool has_threads = false;  ///< A replay may have one.
  /// Blocks until no actor is running and the feeder has counted every receipt.
  std::function<void()> drain;
  /// Takes a checkpoint, and blocks until it is on the disk. It does nothing if the node keeps no state.
  std::function<void()> checkpoint;
};

/// The pause between two batches of a repair's work on the driving thread, in which the node does its own
/// work.
inline constexpr Duration repair_work_interval = std::chrono::milliseconds{1};

}  // namespace tidegate
