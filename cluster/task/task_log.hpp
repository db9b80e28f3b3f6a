#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "messages/outputs.hpp"

namespace tidegate::cluster {

/// All that one task keeps outside its node: the log of its changes of state, its inbox, and what it has
/// written to outputs. Kafka holds them, or the simulator. Making one shuts out the task's earlier owner.
///
/// Entries have any size and are never empty. An entry comes with the offset at which to read on after it;
/// offset 0 is the beginning. Only committed entries are seen. After any Failure the task is started again
/// with a new log, so a commit whose result is unknown may simply throw.
class TaskLog {
 public:
  struct Entry {
    std::int64_t next = 0;
    std::string bytes;
  };
  struct Transaction {
    std::vector<Lines> lines;
    std::vector<std::vector<Bytes>> shuffle_batches;  ///< For each task's inbox, this one's too.
    Bytes change;
    std::vector<std::string> cursors;  ///< Of the source partitions, for lag tools.
  };

  virtual ~TaskLog() = default;

  /// The offset before which changes have been trimmed away.
  virtual std::int64_t first_change() = 0;
  /// Visits every change from `offset` to the end. Only before the first commit.
  virtual void read_changes(std::int64_t offset, const std::function<void(const Entry&)>& visit) = 0;

  virtual void open_inbox(std::int64_t offset) = 0;
  /// Does not block. One sender's entries come in the order that it wrote them.
  virtual std::optional<Entry> receive() = 0;
  /// Polls readable when `receive` may have more; -1 if there is no such thing. `receive` resets it.
  virtual int descriptor() const { return -1; }

  /// All or nothing, and nothing if the task has another owner by now. Returns the offset after its change.
  /// It may run on another thread beside `receive`, as may `trim`.
  virtual std::int64_t commit(const Transaction& transaction) = 0;
  /// What comes before these offsets will not be read again. A failure to drop it is no fault.
  virtual void trim(std::int64_t inbox, std::int64_t changes) = 0;
};

}  // namespace tidegate::cluster
