#pragma once

#include <deque>
#include <functional>
#include <map>

#include "cluster/task/task_log.hpp"

// An entry of a TaskLog can have any size, so it is written as pieces that each fit into a Kafka record. A
// piece's key holds the sending task, the piece's index and the number of pieces. One sender's pieces arrive
// in order, but other senders' may lie between them.
namespace tidegate::cluster {

using PieceHandler = std::function<void(std::string_view key, std::string_view value)>;

void split_entry(std::string_view entry, std::size_t sender, std::size_t piece_bytes,
                 const PieceHandler& take);

/// Reassembles entries, and returns them in the order of their first pieces. So a reader that resumes at an
/// entry's `next` sees the first piece of every later entry, and of no earlier one.
class PieceJoiner {
 public:
  /// Offsets must rise. Throws a Failure for a piece that `split_entry` did not make.
  void add(std::int64_t offset, std::string_view key, std::string_view value);
  /// Returns the oldest entry if all its pieces have arrived.
  std::optional<TaskLog::Entry> take();
  bool is_empty() const { return entries_.empty(); }

 private:
  struct PartialEntry {
    std::int64_t first = 0;
    std::uint64_t pieces_left = 0;
    std::string bytes;
  };

  std::deque<PartialEntry> entries_;
  /// For each sender, the entry that still lacks pieces.
  std::map<std::uint64_t, PartialEntry*> unfinished_;
  std::int64_t end_ = 0;
};

}  // namespace tidegate::cluster
