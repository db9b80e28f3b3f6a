#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cluster/metadata/pipeline_change.hpp"
#include "cluster/task/task.hpp"
#include "scenarios/cluster/memory_broker.hpp"
#include "scenarios/cluster/simulated_group.hpp"
#include "scenarios/cluster/simulated_links.hpp"
#include "scenarios/world/schedule.hpp"

namespace tidegate {

/// What a simulated cluster's nodes share.
struct ClusterWorld {
  ClusterWorld(const Scenario& script, const Schedule& drawn);

  const Scenario& scenario;
  const Schedule& schedule;
  VirtualClock clock;
  MemoryBroker broker;
  SimulatedGroup group;
  SimulatedLinks links;
  Random random;
  bool closed = false;  ///< The sources have ended.
  std::size_t failures = 0;
  std::size_t plan = 0;  ///< The one that was last applied.
  std::vector<cluster::PipelineChange> changes;
};

/// One simulated node. It runs the production tasks that the group assigns to it, and restarts a task after a
/// simulated failure of its log. Any other Failure is passed on to the caller.
class SimulatedNode {
 public:
  /// `world` must outlive the node. `folder` holds its local copies.
  SimulatedNode(ClusterWorld& world, std::size_t number, std::string folder);
  SimulatedNode(const SimulatedNode&) = delete;
  SimulatedNode& operator=(const SimulatedNode&) = delete;
  ~SimulatedNode();

  /// Ignores a step that does not suit the node's state, such as starting it while it runs, since random
  /// faults overlap the script's.
  void apply(const ClusterStep& step);
  void receive(SimulatedLinks::Message message);
  /// Wakes every task, because the sources have more to read.
  void wake_all();

  /// Ends a freeze that is over, rejoins if the group has dropped the node, and stops the tasks that it has
  /// lost.
  void follow_group();
  /// Starts and steps the tasks that are due. Returns whether any task was stepped.
  bool work();
  ArrivalTime next_instant() const;

  /// Returns null unless this node owns the task and is running it.
  const Node* node_of(std::size_t task) const;
  /// Lets `action` use a task that `node_of` gives. Returns false if the task fails meanwhile.
  bool use(std::size_t task, const std::function<void(Node&)>& action);
  /// Its tasks go on with the old pipeline for a while.
  void hear_of_change();
  /// Whether the node is frozen, or has yet to learn that the group has dropped it.
  bool is_disconnected() const { return thaws_at_.finite() || rejoins_at_.finite(); }

 private:
  struct Running;

  bool owns(std::size_t task) const { return world_.group.owner(task) == number_; }
  void start(std::size_t task);
  void stop(std::size_t task);
  void kill();
  void send(std::size_t task, std::string message);
  MemoryBroker::Log::CommitOutcome next_commit_outcome();
  template <class Action>
  void supervise(std::size_t task, Action action);

  ClusterWorld& world_;
  std::size_t number_;
  std::string folder_;
  MemoryDisk unused_disk_;
  bool is_up_ = false;
  ArrivalTime thaws_at_ = ArrivalTime::max();
  ArrivalTime rejoins_at_ = ArrivalTime::max();
  ArrivalTime changes_at_ = ArrivalTime::max();
  std::vector<std::unique_ptr<Running>> tasks_;  ///< By task; null for a task that is not running here.
  std::vector<ArrivalTime> restarts_at_;
  std::vector<SimulatedLinks::Message> unread_;
};

}  // namespace tidegate
