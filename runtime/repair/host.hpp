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

/// The node, as its repairs see it. Only its driving thread uses this.
struct RepairHost {
  const Topology& topology;
  const Environment& environment;
  Gate& gate;
  Feeder& feeder;
  Stores& stores;
  bool is_live = false;
  bool has_threads = false;
  /// Returns when no actor runs and every receipt is counted.
  std::function<void()> drain;
  /// Returns when the present cut is on the disk, if state is kept.
  std::function<void()> checkpoint;
};

/// The pause between two batches of a repair's work on the driving thread, in which the node does its own
/// work.
inline constexpr Duration repair_work_interval = std::chrono::milliseconds{1};

}  // namespace tidegate
