#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "cluster/task/task_log.hpp"
#include "scenarios/world/memory_disk.hpp"

namespace tidegate {

/// Stands for Kafka: each task's changes and inbox, and the outputs. One thread uses it.
class MemoryBroker {
 public:
  class Log;

  /// With `chaos`, a parcel takes a moment to show in its inbox.
  MemoryBroker(const Plan& plan, std::size_t tasks, const Clock& clock, std::optional<Random> chaos);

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
    /// Throws a Failure if it has been trimmed away.
    const Stored& at(std::int64_t offset) const;
    void trim(std::int64_t offset);
  };
  struct TaskPartitions {
    std::uint64_t epoch = 0;
    Partition changes;
    Partition inbox;
  };

  void append(std::size_t task, const cluster::TaskLog::Transaction& transaction);

  const Clock& clock_;
  std::optional<Random> chaos_;
  MemoryDisk disk_;
  std::vector<std::unique_ptr<OutputFile>> outputs_;  ///< By number; null for one that goes nowhere.
  std::vector<TaskPartitions> tasks_;
};

/// One owner's hold on a task. Making it fences the one before.
class MemoryBroker::Log final : public cluster::TaskLog {
 public:
  enum class CommitOutcome : std::uint8_t { succeeds, is_refused, loses_its_reply };

  /// `next_fate` is asked at each commit. The broker must outlive it.
  Log(MemoryBroker& broker, std::size_t task, std::function<CommitOutcome()> next_outcome);

  std::int64_t first_change() override { return own_.changes.first; }
  void read_changes(std::int64_t offset, const std::function<void(const Entry&)>& visit) override;
  void open_inbox(std::int64_t offset) override { read_ = noticed_ = offset; }
  std::optional<Entry> receive() override;
  std::int64_t commit(const Transaction& transaction) override;
  void trim(std::int64_t inbox, std::int64_t changes) override;

  /// Whether it has thrown a Failure that its task is not to blame for.
  bool has_failed() const { return has_failed_; }
  /// When the next entry shows that `take_news` has not told of.
  ArrivalTime next_arrival() const;
  bool take_arrivals();

 private:
  bool is_fenced() const { return epoch_ != own_.epoch; }
  [[noreturn]] void fail(const char* cause);

  MemoryBroker& broker_;
  std::size_t task_;
  TaskPartitions& own_;
  std::uint64_t epoch_;
  std::function<CommitOutcome()> next_outcome_;
  std::int64_t read_ = 0;
  std::int64_t noticed_ = 0;
  bool has_failed_ = false;
};

}  // namespace tidegate
