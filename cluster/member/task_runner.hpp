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

/// One task's place on a node. While the group gives the node that task, a thread drives it, and starts it
/// again after a setback. One thread calls `start` and `join`, and any may call the rest.
class TaskRunner {
 public:
  /// What a node's tasks share. It must outlive their threads.
  struct Shared {
    KafkaTaskLog::Shared log;
    const RunOptions& options;
    std::size_t tasks;
    SendToTask send;
    std::function<bool()> is_stopping;      ///< Then each task commits, and its thread ends.
    std::function<void(std::string)> fail;  ///< Takes a fault that starting again would not cure.
  };

  TaskRunner(std::size_t number, std::string copy) : number_(number), copy_path_(std::move(copy)) {}

  /// Unless its thread is active.
  void start(const Shared& shared);
  void join();
  bool is_active() const { return is_active_; }
  const std::string& copy_path() const { return copy_path_; }

  /// Dropped unless the task runs.
  void receive(std::string message);
  LiveInspector& inspector() { return inspector_; }
  /// Puts the task's committed counters into its findings, which are `unavailable` if it no longer runs.
  void fill_counters(AdminResponse& found) const;
  /// Adds its counts and, if the node has it, the task itself.
  void add_to_status(NodeStatus& status, bool is_owned) const;

 private:
  void run(const Shared& shared);
  /// Returns why it is to be started again, if it is.
  std::string run_once(const Shared& shared, const Waker& waker);
  void drive(Task& task, const Shared& shared, const TaskLog& log, const Waker& waker);
  void publish(Task* task);

  std::size_t number_;
  std::string copy_path_;
  LiveInspector inspector_;
  std::atomic<bool> is_active_ = false;
  mutable std::mutex mutex_;
  Task* task_ = nullptr;
  Task::Stats stats_;
  kafka::Steady::time_point published_at_;
  NodeTotals earlier_totals_;                                     ///< Of its runs that have ended.
  std::optional<std::chrono::milliseconds> transaction_timeout_;  ///< Where the pipeline's was too short.
  std::jthread thread_;
};

}  // namespace tidegate::cluster
