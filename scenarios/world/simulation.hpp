#pragma once

#include <memory>
#include <vector>

#include "scenarios/world/memory_disk.hpp"
#include "scenarios/world/schedule.hpp"
#include "scenarios/world/simulated_run.hpp"
#include "scenarios/world/state_directory.hpp"

namespace tidegate {

/// Drives a production node through a schedule on a virtual clock, and restarts it as a supervisor would.
class Simulation final : public SimulatedRun {
 public:
  /// The references must outlive it.
  Simulation(const Scenario& scenario, const Schedule& schedule);
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  ~Simulation() override { kill(); }

  void run_through(ArrivalTime end) override;
  void finish() override;

  ArrivalTime now() const override { return clock_.now(); }
  std::vector<const Node*> nodes() const override {
    return std::vector<const Node*>(node_ ? 1 : 0, node_.get());
  }
  const StoredFiles& files() const override { return disk_.files(); }
  std::size_t failures() const override { return failures_; }

 private:
  /// The time of the next event that has to happen before the run can end, deadlines aside.
  ArrivalTime next_event() const;
  ArrivalTime next_instant() const;
  void run_instant(ArrivalTime now);
  void apply(const ProcessStep& step, bool scripted);
  void start();
  void step();
  void repair(const ScriptedRepair& asked);
  void operate(const Operation& operation);
  void stop();
  void kill();
  template <class Action>
  void supervise(Action action);

  const Scenario& scenario_;
  const Schedule& schedule_;
  VirtualClock clock_;
  MemoryDisk disk_;
  StateDirectory state_;
  std::size_t next_step_ = 0;
  std::size_t next_fault_ = 0;
  std::size_t next_repair_ = 0;
  std::size_t next_operation_ = 0;
  ProcessStep deployment_;
  bool wanted_;  ///< The script wants tidegate to be running.
  bool backfills_ = false;
  bool closed_ = false;  ///< The sources have ended.
  bool woken_ = false;
  ArrivalTime start_at_;
  ArrivalTime checkpoint_at_ = ArrivalTime::max();
  std::size_t starts_ = 0;
  std::size_t failures_ = 0;
  std::size_t repeats_of_instant_ = 0;
  std::unique_ptr<Node> node_;
};

/// What a fault-free backfill of these logs writes.
StoredFiles backfill(const Scenario& scenario, const Plan& plan, const Logs& logs, ArrivalTime now,
                     std::shared_ptr<const PastRun> as_run = nullptr, Erasures erasures = {});

}  // namespace tidegate
