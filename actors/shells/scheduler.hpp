#pragma once

#include <caf/actor_system_config.hpp>
#include <caf/resumable.hpp>
#include <caf/scheduler/abstract_coordinator.hpp>
#include <cstdint>
#include <functional>

#include "actors/gate.hpp"

namespace tidegate {

/// The order in which actors run when there are no threads.
enum class SchedulingStage : std::uint8_t { source, table, feature, key, router, output };

/// Replaces CAF's schedulers: their work stealing collapses on long run queues, every actor that ends
/// goes through their clock thread, and they cannot tell when all work is done.
class Scheduler : public caf::scheduler::abstract_coordinator {
 public:
  using abstract_coordinator::abstract_coordinator;

  static void install(caf::actor_system_config& config, Scheduling scheduling);

  /// An actor without a stage counts as a trigger key.
  virtual void set_stage(caf::resumable* /*actor*/, SchedulingStage /*stage*/) {}
  /// Calls `send`. An actor that those messages make ready may run at once on this thread. For an actor with
  /// little to do, that is cheaper than moving its memory to another core's cache.
  virtual void run_receivers_here(const std::function<void()>& send) { send(); }
  virtual void drain() = 0;
};

}  // namespace tidegate
