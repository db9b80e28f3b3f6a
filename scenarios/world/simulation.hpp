#pragma once

#include <memory>
#include <vector>

#include "scenarios/report/trace.hpp"
#include "scenarios/world/memory_disk.hpp"
#include "scenarios/world/schedule.hpp"
#include "scenarios/world/state_directory.hpp"

namespace tidegate {

/// Drives a production node through a schedule on a virtual clock, and restarts it as a supervisor would.
/// One thread uses it. A Failure that no simulated fault explains is thrown on, and ends the run.
class Simulation {
 public:
  /// The references must outlive it.
  Simulation(const Scenario& scenario, const Schedule& schedule);
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  ~Simulation() { kill(); }

  /// Runs every instant up to and including `end`.
  void run_through(ArrivalTime end);
  /// Runs until nothing is left to arrive and no deadline is pending, and then ends the sources.
  void finish();

  /// Called after each instant at which tidegate is running.
  std::function<void(const Node&)> on_instant;

  ArrivalTime now() const { return clock_.now(); }
  /// Null while tidegate is down.
  const Node* node() const { return node_.get(); }
  const StoredFiles& files() const { return disk_.files(); }
  /// How often tidegate gave up because of the disk.
  std::size_t failures() const { return failures_; }
  const std::vector<Trace::Mark>& marks() const { return marks_; }

 private:
  /// Of what has to happen before the run can end.
  ArrivalTime next_event() const;
  ArrivalTime next_instant() const;
  void run_instant(ArrivalTime now);
  void apply(const Step& step, bool scripted);
  void start();
  void step();
  void stop();
  void kill();
  template <class Action>
  void supervise(Action action);

  const Scenario& scenario_;
  const Schedule& schedule_;
  VirtualClock clock_;
  MemoryDisk disk_;
  StateDirectory state_;
  std::vector<ArrivalTime> arrivals_;
  std::size_t next_arrival_ = 0;
  std::size_t next_step_ = 0;
  std::size_t next_fault_ = 0;

  Step deployment_;
  bool wanted_;  ///< By the script, tidegate should be running.
  bool backfills_ = false;
  bool closed_ = false;  ///< The sources have ended.
  bool woken_ = false;
  ArrivalTime start_at_;
  ArrivalTime checkpoint_at_ = ArrivalTime::max();
  std::size_t starts_ = 0;
  std::size_t failures_ = 0;
  std::size_t instants_on_the_spot_ = 0;
  std::vector<Trace::Mark> marks_;
  std::unique_ptr<Node> node_;
};

/// What a fault-free backfill of these logs writes.
StoredFiles backfill(const Scenario& scenario, const Plan& plan, const Logs& logs, ArrivalTime now);

}  // namespace tidegate
