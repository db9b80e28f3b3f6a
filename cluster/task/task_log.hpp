#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "messages/outputs.hpp"

namespace tidegate::cluster {

/// Everything durable about one task: the log of its changes of state, its inbox, and its writes to the
/// outputs. Kafka implements it, and so does the simulator. Constructing one fences the task's previous
/// owner.
///
/// Entries can have any size but are never empty, and only committed ones are seen. Offset 0 is the
/// beginning. After any Failure the task is restarted with a new log, so a commit whose result is unknown may
/// simply throw.
class TaskLog {
 public:
  struct Entry {
    /// The offset at which to resume reading after this entry.
    std::int64_t next = 0;
    std::string bytes;
  };
  struct Transaction {
    std::vector<SharedOutput> lines;
    std::vector<std::vector<Bytes>> shuffle_batches;  ///< For each task's inbox, including this task's.
    Bytes change;
    /// The source partitions' positions, committed only for tools that show lag.
    std::vector<std::string> cursors;
  };

  virtual ~TaskLog() = default;

  /// The offset before which changes have been trimmed away.
  virtual std::int64_t first_change() = 0;
  /// Visits every change from `offset` to the end. Call it only before the first commit.
  virtual void read_changes(std::int64_t offset, const std::function<void(const Entry&)>& visit) = 0;

  virtual void open_inbox(std::int64_t offset) = 0;
  /// Returns the next entry of the inbox, if any, without blocking. One sender's entries come in the order
  /// that it wrote them.
  virtual std::optional<Entry> receive() = 0;
  /// A file descriptor that becomes readable when `receive` may have more, or -1. `receive` resets it.
  virtual int descriptor() const { return -1; }

  /// Commits all of the transaction or none of it, and none if the task has another owner by now. Returns the
  /// offset after its change. This and `trim` may run on another thread than `receive`, at the same time.
  virtual std::int64_t commit(const Transaction& transaction) = 0;
  /// Drops the entries before these offsets, which will not be read again. It is not an error if that fails.
  virtual void trim(std::int64_t inbox, std::int64_t changes) = 0;
};

}  // namespace tidegate::cluster
