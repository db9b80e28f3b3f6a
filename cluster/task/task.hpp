#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cluster/task/task_counters.hpp"
#include "cluster/task/task_log.hpp"
#include "messages/remote_message.hpp"
#include "runtime/node/node.hpp"

namespace tidegate::cluster {

/// Hands a message to whichever node owns a task. It may be lost, late, repeated or out of order.
using SendToTask = std::function<void(std::size_t task, std::string message)>;

/// One of a cluster's fixed number of parts, and the unit that moves between nodes: some source partitions,
/// their triggers, and one shard of every feature. One thread drives it, and runs its actors.
/// After a Failure it may only be destroyed.
class Task {
 public:
  /// `options.gate.task` and `options.gate.shards` say which of how many it is. `options.state` is the
  /// directory of its local copy, which may be absent or behind, and is brought up to date from the log.
  /// The log must outlive it.
  Task(Plan plan, NodeOptions options, Environment environment, TaskLog& log, SendToTask post);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task();

  /// Takes what another task posted. Any thread may call it; it wakes the driving thread.
  void receive(std::string message);

  /// Does a bounded amount of work, and wakes the driving thread if more is left.
  void step();
  /// When `step` is due even if nothing arrives.
  ArrivalTime next_step() const;
  /// Call at every interval. Rows reach their shards, and decisions their topics, only by it.
  void checkpoint();
  /// Commits what it has, so that the next owner need not do it again.
  void stop();

  Node& node();

  struct Stats {
    std::uint64_t records = 0;                          ///< Read from its source partitions since it started.
    std::uint64_t shuffle_bytes = 0, change_bytes = 0;  ///< Sent since it started.
    std::size_t held = 0;
    Duration lag{0};  ///< How long ago it had last read all that its inbox and its partitions held.
    std::vector<std::size_t> unreachable;  ///< The tasks that it waits for and does not hear from.
  };
  Stats stats() const;
  /// What it has committed since the cluster was made. Any thread may ask.
  TaskCounters counters() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tidegate::cluster
