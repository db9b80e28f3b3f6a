#pragma once

#include <array>
#include <functional>
#include <vector>

#include "messages/admin_request.hpp"
#include "plan/erasures.hpp"
#include "runtime/node/node.hpp"
#include "scenarios/report/trace.hpp"
#include "scenarios/world/stored_file.hpp"

namespace tidegate {

/// The erasures of a run.
struct RunErasures {
  static constexpr std::array steps{ErasureRequest::Step::remember, ErasureRequest::Step::remove,
                                    ErasureRequest::Step::compact};

  ArrivalTime first_began = ArrivalTime::max();
  Erasures all;
};

/// A schedule as it runs on a virtual clock, in one process or in a cluster. One thread uses it. A Failure
/// that no simulated fault explains is rethrown, and ends the run.
class SimulatedRun {
 public:
  virtual ~SimulatedRun() = default;

  /// Runs every instant up to and including `end`.
  virtual void run_through(ArrivalTime end) = 0;
  /// Runs until nothing is left to arrive and no deadline is pending, and then ends the sources.
  virtual void finish() = 0;

  /// Called after each instant at which tidegate is running. In a cluster, it is shown the first task.
  std::function<void(const Node&)> on_instant;

  virtual ArrivalTime now() const = 0;
  /// The single process's node, or one for each task. Empty while any of them is down.
  virtual std::vector<const Node*> nodes() const = 0;
  virtual const StoredFiles& files() const = 0;
  /// How often tidegate exited on a disk error, or a task failed on its log.
  virtual std::size_t failures() const = 0;
  virtual const std::vector<Trace::Mark>& marks() const = 0;
  virtual const RunErasures& erasures() const = 0;
};

}  // namespace tidegate
