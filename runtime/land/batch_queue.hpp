#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "runtime/land/batch_writer.hpp"

namespace tidegate {

/// Hands batches to a table in order, on a thread of its own, and tries each until it is committed. In a
/// simulation the caller's thread does the work.
class BatchQueue {
 public:
  /// The references must outlive it.
  BatchQueue(const Topology& topology, const FinalizePlan& plan, const Environment& environment,
             TableReporter& report, const FinalizerStart& start);
  BatchQueue(const BatchQueue&) = delete;
  BatchQueue& operator=(const BatchQueue&) = delete;
  ~BatchQueue();

  /// Use it only before `start`, since the queue's thread has it from then on.
  BatchWriter& writer() { return writer_; }
  /// The thread calls `fail` and ends if the settings have never fitted the table or, in a replay, if a fault
  /// lasts.
  void start(TableClaim claim, std::function<void(std::string)> fail);

  /// The batch must be in a committed checkpoint.
  void push(std::shared_ptr<const TableBatch> batch);
  /// How many batches of this run are in the table.
  std::uint64_t committed() const { return committed_; }
  /// Waits until every batch is committed. Returns why not, if a fault outlasts `patience` or a request to
  /// stop.
  std::string drain(Duration patience);

 private:
  void run(const std::function<void(std::string)>& fail);
  /// Does one piece of work, if there is any.
  bool step();

  const FinalizePlan& plan_;
  const Environment& environment_;
  TableReporter& report_;
  bool follows_;
  std::atomic<bool> stopping_ = false;
  BatchWriter writer_;
  TableClaim claim_;
  bool has_resumed_ = false;
  std::atomic<std::uint64_t> committed_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<const TableBatch>> waiting_;
  std::string fault_;
  bool has_given_up_ = false;
  std::thread thread_;
};

}  // namespace tidegate
