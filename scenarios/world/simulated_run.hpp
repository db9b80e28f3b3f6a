#pragma once

#include <array>
#include <functional>
#include <vector>

#include "messages/admin_request.hpp"
#include "plan/erasures.hpp"
#include "runtime/node/node.hpp"
#include "scenarios/report/trace.hpp"
#include "scenarios/world/schedule.hpp"
#include "scenarios/world/stored_file.hpp"

namespace tidegate {

struct RepairReport;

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
  const std::vector<Trace::Mark>& marks() const { return marks_; }
  const RunErasures& erasures() const { return erasures_; }

 protected:
  SimulatedRun(const Scenario& scenario, const Schedule& schedule);

  /// When the step at `next` is due; infinite if none is left.
  template <class Timed>
  static ArrivalTime time_of(const std::vector<Timed>& steps, std::size_t next) {
    return next < steps.size() ? steps[next].at : ArrivalTime::max();
  }
  /// Logs what happens now, and keeps it for the trace. The result lasts until the next call.
  Trace::Mark& add_mark(Trace::Mark mark);
  /// The same for a step of a repair. Throws a Failure if the script's request makes no sense.
  void mark_repair(const ScriptedRepair& asked, const RepairReport& report);

  std::vector<ArrivalTime> arrivals_;  ///< When each record arrives, in order, and then infinity.
  std::size_t next_arrival_ = 0;
  RunErasures erasures_;

 private:
  ArrivalTime began_;
  std::vector<Trace::Mark> marks_;
};

}  // namespace tidegate
