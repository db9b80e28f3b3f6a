#pragma once

#include <deque>

#include "scenarios/cluster/simulated_node.hpp"
#include "scenarios/world/simulated_run.hpp"
#include "scenarios/world/state_directory.hpp"

namespace tidegate {

/// Runs a scenario on a cluster: the production tasks, on simulated nodes, links and broker.
class ClusterSimulation final : public SimulatedRun {
 public:
  /// The references must outlive it.
  ClusterSimulation(const Scenario& scenario, const Schedule& schedule);

  void run_through(ArrivalTime end) override;
  void finish() override;

  ArrivalTime now() const override { return world_.clock.now(); }
  std::vector<const Node*> nodes() const override;
  const StoredFiles& files() const override { return world_.broker.files(); }
  std::size_t failures() const override { return world_.failures; }

 private:
  ArrivalTime next_instant() const;
  void run_instant(ArrivalTime now);
  void apply(const ClusterStep& step);
  /// Returns false unless the task runs, and still does afterwards.
  bool use(std::size_t task, const std::function<void(Node&)>& action);
  void repair(const ScriptedRepair& asked);
  /// Returns false if it has to be tried again.
  bool operate(const Operation& operation);
  void change_pipeline(std::size_t plan);
  /// Runs until every task has met the condition for long enough that its last messages have reached the
  /// others. Returns false if `limit` comes first.
  template <class Condition>
  bool run_until(Condition condition, ArrivalTime limit);

  ClusterWorld world_;
  StateDirectory state_;
  std::deque<SimulatedNode> hosts_;
  std::size_t next_step_ = 0;
  std::size_t next_repair_ = 0;
  std::size_t next_operation_ = 0;
};

}  // namespace tidegate
