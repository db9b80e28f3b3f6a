#pragma once

#include <atomic>
#include <thread>

#include "cluster/kafka/kafka_task_log.hpp"
#include "cluster/member/status.hpp"
#include "cluster/task/task.hpp"
#include "runtime/monitor/live_inspector.hpp"
#include "runtime/node/drive.hpp"
#include "runtime/node/waker.hpp"

namespace tidegate::cluster {

/// Runs one task on this node. While the group assigns the task here, a thread drives it, and restarts it
/// after a retriable error. A node has a runner for every task of the cluster. One thread calls `start` and
/// `join`, and any thread may call the rest.
class TaskRunner {
 public:
  /// What a node's tasks share. It must outlive their threads.
  struct Shared {
    KafkaTaskLog::Shared log;
    const RunOptions& options;
    std::size_t tasks;
    bool shares_rows;
    SendToTask send;
    std::function<bool()> is_stopping;      ///< Once it returns true, each task commits and its thread ends.
    std::function<void(std::string)> fail;  ///< Reports an error that restarting the task would not cure.
    std::vector<TaskLayout> layouts;
    std::vector<std::string> lost_starts;
    std::shared_ptr<MemoryBudget> memory;
  };

  TaskRunner(std::size_t number, std::string copy) : number_(number), copy_path_(std::move(copy)) {}

  /// Starts the thread, unless it is still active.
  void start(const Shared& shared);
  void join();
  /// Has the thread see at once whether it should end.
  void wake();
  bool is_active() const { return is_active_; }
  const std::string& copy_path() const { return copy_path_; }

  /// Passes another task's message on to the task, or drops it if the task is not running.
  void receive(std::string message);
  LiveInspector& inspector() { return inspector_; }
  /// Puts the task's committed counters into its response. The response becomes `unavailable` if the task is
  /// no longer running.
  void fill_counters(AdminResponse& response) const;
  /// Adds the task's totals to the node's status, and with `is_owned` also lists the task there.
  void add_to_status(NodeStatus& status, bool is_owned) const;

 private:
  void run(const Shared& shared);
  /// Restores the task and drives it until it stops. Returns the text of the error that calls for a restart,
  /// if there was one.
  std::string run_once(const Shared& shared, const Waker& waker);
  void drive(Task& task, const Shared& shared, const TaskLog& log, const Waker& waker);
  /// Makes the task and its current stats visible to other threads. Null withdraws them.
  void publish(Task* task);

  std::size_t number_;
  std::string copy_path_;
  LiveInspector inspector_;
  std::atomic<bool> is_active_ = false;
  mutable std::mutex mutex_;
  std::function<void()> take_turn_;  ///< Valid during `drive`.
  Task* task_ = nullptr;
  Task::Stats stats_;
  kafka::Steady::time_point next_stats_by_;
  NodeTotals earlier_totals_;  ///< The totals of the task's earlier runs in this process.
  /// Set once the pipeline's timeout has proved too short.
  std::optional<std::chrono::milliseconds> transaction_timeout_;
  std::jthread thread_;
};

}  // namespace tidegate::cluster
