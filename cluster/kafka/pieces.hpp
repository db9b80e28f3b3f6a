#pragma once

#include <deque>
#include <functional>
#include <map>

#include "cluster/task/task_log.hpp"

// An entry goes into a partition as pieces that each fit a message. A piece's key says who sent it, and which
// of how many it is. One sender's pieces come in order, but other senders' may lie between them.
namespace tidegate::cluster {

using PieceHandler = std::function<void(std::string_view key, std::string_view value)>;

void split_entry(std::string_view entry, std::size_t sender, std::size_t piece_bytes,
                 const PieceHandler& take);

/// Puts entries together again, and gives them out in the order of their first pieces. So whoever reads on at
/// an entry's `next` meets the first piece of every later entry, and of no earlier one.
class PieceJoiner {
 public:
  /// Offsets must rise. Throws a Failure for a piece that `split_entry` did not make.
  void add(std::int64_t offset, std::string_view key, std::string_view value);
  std::optional<TaskLog::Entry> take();
  bool is_empty() const { return entries_.empty(); }

 private:
  struct PartialEntry {
    std::int64_t first = 0;
    std::uint64_t pieces_left = 0;
    std::string bytes;
  };

  std::deque<PartialEntry> entries_;
  std::map<std::uint64_t, PartialEntry*> unfinished_;  ///< By sender.
  std::int64_t end_ = 0;
};

}  // namespace tidegate::cluster
