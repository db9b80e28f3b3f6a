#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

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
};

/// One simulated node: it runs the production tasks that the group gives it, and starts one again if its log
/// fails it. Any other Failure is thrown on.
class SimulatedNode {
 public:
  /// `world` must outlive it. `folder` is its disk.
  SimulatedNode(ClusterWorld& world, std::size_t number, std::string folder);
  SimulatedNode(const SimulatedNode&) = delete;
  SimulatedNode& operator=(const SimulatedNode&) = delete;
  ~SimulatedNode();

  /// A step that does not fit its state does nothing, since random faults overlap the script's.
  void apply(const ClusterStep& step);
  void receive(SimulatedLinks::Message message);
  /// Its sources have more to read.
  void wake_all();

  /// Wakes up, learns what the group has decided, and hands over the tasks that it has lost.
  void follow_group();
  /// Does what is due. Returns whether there was anything.
  bool work();
  ArrivalTime next_instant() const;

  /// Null unless it owns the task, and runs it.
  const Node* node_of(std::size_t task) const;
  /// Whether it is frozen, or has yet to learn that the group has dropped it.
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
  std::vector<std::unique_ptr<Running>> tasks_;  ///< Null where it runs none.
  std::vector<ArrivalTime> restarts_at_;
  std::vector<SimulatedLinks::Message> unread_;
};

}  // namespace tidegate
