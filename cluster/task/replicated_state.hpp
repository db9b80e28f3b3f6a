#pragma once

#include <atomic>
#include <cstdint>

#include "base/pack.hpp"
#include "cluster/task/task_log.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate::cluster {

/// In bytes.
struct ChangeLogSizes {
  /// The log may grow by this much before a base is considered.
  std::uint64_t slack = std::uint64_t{256} << 10U;
  /// The size of a base's parts, and of the copy's commits while it catches up.
  std::size_t batch = std::size_t{8} << 20U;
  /// A list of slices of at least this size is logged as a patch, if that is smaller.
  std::size_t patched = std::size_t{4} << 10U;
};

/// A task's state, kept twice: as changes in its log, which is the truth, and as a local copy that they add
/// up to. Once the log is much larger than the state, a base (a full snapshot) is written to the log, and all
/// before it is trimmed. Only one thread may use it at a time.
class ReplicatedState {
 public:
  /// Brings the copy up to date. The references must outlive it. Throws a RetriableError if the state is of a
  /// later version of the pipeline than this one.
  ReplicatedState(TaskLog& log, SnapshotStore& copy, ChangeLogSizes sizes = {}, std::size_t version = 0);

  /// The offset in the task's inbox up to which the state includes the shuffle batches.
  std::int64_t inbox_offset() const { return inbox_offset_; }
  /// The end of the log of changes. It grows with every commit, whichever node makes it.
  std::int64_t change_offset() const { return change_offset_; }
  /// The bytes of changes that this object has written. Any thread may call it.
  std::uint64_t bytes_written() const { return bytes_written_; }

  /// Adds the snapshot to the transaction, commits that to the log, and then updates the copy.
  void commit(TaskLog::Transaction transaction, Snapshot& snapshot, std::int64_t inbox_offset);

  /// Writes a base, and trims all that comes before it.
  void write_base();

 private:
  void catch_up();
  void write(TaskLog::Transaction& transaction, std::uint64_t kind, const Snapshot& writes);
  /// Empty unless the copy's stream has one block.
  Bytes only_block_of(const std::string& stream) const;
  void unpack_writes(Unpacker& in, Snapshot& writes);
  void update_copy(Snapshot& writes);
  void write_base_if_due();

  TaskLog& log_;
  SnapshotStore& copy_;
  ChangeLogSizes sizes_;
  std::size_t version_;
  std::int64_t change_offset_ = 0;
  std::int64_t inbox_offset_ = 0;
  std::int64_t base_offset_ = 0;
  std::uint64_t bytes_since_base_ = 0;
  std::uint64_t base_due_at_bytes_ = 0;
  std::uint64_t commits_ = 0;
  std::atomic<std::uint64_t> bytes_written_ = 0;
};

}  // namespace tidegate::cluster
