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

/// Sends a message to a task, on whichever node owns it. The message may be lost, late, repeated or out of
/// order.
using SendToTask = std::function<void(std::size_t task, std::string message)>;

/// One of a cluster's fixed number of parts, and the unit that moves between nodes. It wraps a Node that runs
/// some source partitions, their triggers, and one shard of every feature.
///
/// Rows reach other tasks in shuffle batches, through the TaskLog. Asks and answers go directly, through
/// SendToTask. One thread drives the task and runs its actors. After a Failure it may only be destroyed.
class Task {
 public:
  /// `options.gate.task` is the task's number, and `options.gate.shards` the number of tasks. `options.state`
  /// is the directory of its local copy, which may be absent or behind, and is brought up to date from the
  /// log. The log must outlive the task.
  Task(Plan plan, NodeOptions options, Environment environment, TaskLog& log, SendToTask send_to_task);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task();

  /// Queues a message from another task, and wakes the driving thread. Any thread may call it.
  void receive(std::string message);

  /// Does a bounded amount of work, and wakes the driving thread if more is left.
  void step();
  /// When `step` is due even if nothing arrives.
  ArrivalTime next_step() const;
  /// Whether nothing has happened in the cluster for so long that the task has stopped committing.
  bool is_silent() const;
  /// False while a store or a table has no room, so that the other tasks' changes wait in the inbox.
  bool reads_inbox() const;
  /// Wakes the driving thread. Any thread may call it.
  void wake();
  /// Call between steps. Has `sleep` let messages and records gather until the next `tick` of the clock, or
  /// for `longest` if that is sooner, so that one step takes many, unless the task is behind. `sleep` must
  /// end when the driving thread is woken.
  void gather(Duration tick, Duration longest, const std::function<void(Duration)>& sleep);
  /// Call this at every checkpoint interval. Rows reach other tasks, and decisions their topics, only when a
  /// checkpoint commits.
  void checkpoint();
  /// Commits the work so far, so that the next owner need not repeat it.
  void stop();

  Node& node();

  struct Stats {
    std::uint64_t records = 0;  ///< Read from the task's source partitions since it started.
    std::uint64_t shuffle_bytes = 0, change_bytes = 0;  ///< Written since the task started.
    std::size_t held = 0;
    Duration lag{0};  ///< The time since the task last had nothing to read in its inbox or partitions.
    /// The tasks that this one has sent asks to, and gets no reply from.
    std::vector<std::size_t> unreachable;
  };
  Stats stats() const;
  /// The counters that the task has committed since the cluster was made. Any thread may call it.
  TaskCounters counters() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tidegate::cluster
