#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "cluster/task/task_log.hpp"
#include "scenarios/world/memory_disk.hpp"

namespace tidegate {

/// The simulator's stand-in for Kafka. It holds each task's changes and inbox, and the outputs. Only one
/// thread may use it.
class MemoryBroker {
 public:
  class Log;

  /// With `chaos`, some shuffle batches become visible in their inboxes only after a delay.
  MemoryBroker(const std::vector<Plan>& plans, std::size_t tasks, const Clock& clock,
               std::optional<Random> chaos);

  const StoredFiles& files() const { return disk_.files(); }

 private:
  struct Stored {
    std::string bytes;
    ArrivalTime visible_at;
  };
  struct Partition {
    std::int64_t first = 0;
    std::deque<Stored> entries;

    std::int64_t end() const { return first + static_cast<std::int64_t>(entries.size()); }
    /// Throws a Failure if the entry has been trimmed away.
    const Stored& at(std::int64_t offset) const;
    void trim(std::int64_t offset);
  };
  struct TaskPartitions {
    std::uint64_t epoch = 0;
    Partition changes;
    Partition inbox;
  };

  void append(std::size_t task, std::size_t plan, const cluster::TaskLog::Transaction& transaction);

  const Clock& clock_;
  std::optional<Random> chaos_;
  MemoryDisk disk_;
  /// By output number; null for an output without a destination.
  std::map<std::string, std::unique_ptr<OutputFile>> writers_;
  std::vector<std::vector<OutputFile*>> outputs_;  ///< For each plan. Null for one that goes nowhere.
  std::vector<TaskPartitions> tasks_;
};

/// The TaskLog of one owner of a task. Constructing it fences the previous owner.
class MemoryBroker::Log final : public cluster::TaskLog {
 public:
  enum class CommitOutcome : std::uint8_t { succeeds, is_refused, loses_its_reply };

  /// `next_outcome` decides how each commit ends. The broker must outlive the log.
  Log(MemoryBroker& broker, std::size_t task, std::size_t plan, std::function<CommitOutcome()> next_outcome);

  std::int64_t first_change() override { return own_.changes.first; }
  void read_changes(std::int64_t offset, const std::function<void(const Entry&)>& visit) override;
  void open_inbox(std::int64_t offset) override { read_ = noticed_ = offset; }
  std::optional<Entry> receive() override;
  std::int64_t commit(const Transaction& transaction) override;
  void trim(std::int64_t inbox, std::int64_t changes) override;

  /// Whether the log has thrown a simulated failure, as opposed to one that shows a bug in the task.
  bool has_failed() const { return has_failed_; }
  /// When the next inbox entry becomes visible that `take_arrivals` has not reported.
  ArrivalTime next_arrival() const;
  /// Returns whether inbox entries have become visible since the last call.
  bool take_arrivals();

 private:
  bool is_fenced() const { return epoch_ != own_.epoch; }
  [[noreturn]] void fail(const char* cause);

  MemoryBroker& broker_;
  std::size_t task_;
  std::size_t plan_;
  TaskPartitions& own_;
  std::uint64_t epoch_;
  std::function<CommitOutcome()> next_outcome_;
  std::int64_t read_ = 0;
  std::int64_t noticed_ = 0;
  bool has_failed_ = false;
};

}  // namespace tidegate
