#pragma once

#include <atomic>
#include <cstdint>

#include "cluster/task/task_log.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate::cluster {

struct ChangeLogSizes {
  std::uint64_t slack = std::uint64_t{256} << 10U;  ///< The log may always grow by this much.
  std::size_t batch = std::size_t{8} << 20U;        ///< Of a base, or of what the copy takes in at once.
};

/// A task's state: the changes in its log, and the local copy that they add up to. Once the log is much
/// larger than the state, a base of the whole state is written to it, and what came before is trimmed.
/// One thread uses it at a time.
class ReplicatedState {
 public:
  /// Brings the copy up to date. The references must outlive it.
  ReplicatedState(TaskLog& log, SnapshotStore& copy, ChangeLogSizes sizes = {});

  /// Where the state stands in the task's inbox.
  std::int64_t inbox_offset() const { return inbox_offset_; }
  /// Grows with every commit, whoever makes it.
  std::int64_t change_offset() const { return change_offset_; }
  /// Any thread may ask.
  std::uint64_t bytes_written() const { return bytes_written_; }

  void commit(TaskLog::Transaction transaction, Snapshot& snapshot, std::int64_t inbox_offset);

 private:
  void catch_up();
  void write(TaskLog::Transaction& transaction, std::uint64_t kind, const Snapshot& writes);
  void update_copy(Snapshot& writes);
  void write_base_if_due();

  TaskLog& log_;
  SnapshotStore& copy_;
  ChangeLogSizes sizes_;
  std::int64_t change_offset_ = 0;
  std::int64_t inbox_offset_ = 0;
  std::int64_t base_offset_ = 0;
  std::uint64_t bytes_since_base_ = 0;
  std::uint64_t base_due_at_bytes_ = 0;
  std::uint64_t commits_ = 0;
  std::atomic<std::uint64_t> bytes_written_ = 0;
};

}  // namespace tidegate::cluster
