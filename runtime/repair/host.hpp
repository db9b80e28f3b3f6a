#pragma once

#include <chrono>
#include <functional>
#include <future>

#include "base/time.hpp"

namespace tidegate {

struct Environment;
class Feeder;
class Gate;
class Landing;
class Stores;
struct Topology;

/// The parts of a node that its repairs use. Only the node's driving thread may use them.
struct RepairHost {
  const Topology& topology;
  const Environment& environment;
  Gate& gate;
  Feeder& feeder;
  Stores& stores;
  Landing& landing;
  bool is_live = false;
  bool has_threads = false;  ///< A replay may run on a thread of its own.
  /// Blocks until no actor is running and the feeder has counted every receipt.
  std::function<void()> drain;
  /// Cuts a checkpoint, if the node takes any. The result is valid only if the commit goes on in the
  /// background.
  std::function<std::shared_future<void>()> start_checkpoint;

  // `Repairs` sets these two. The node goes on with its own work during either, so anything may have come
  // since.
  /// Returns when the work is done, which another thread may do. It ends with `drain`.
  std::function<void(const std::function<void()>& work)> run_beside;
  /// Cuts a checkpoint at once, and returns when it is committed.
  std::function<void()> checkpoint;

  /// Destroys something that grows with a slice, without holding the node up. It ends with `drain`.
  template <class Large>
  void free_beside(Large large) const {
    run_beside([&] { const Large last = std::move(large); });
  }
};

/// The pause between two batches of a repair's work on the driving thread, in which the node does its own
/// work.
inline constexpr Duration repair_work_interval = std::chrono::milliseconds{1};

}  // namespace tidegate
