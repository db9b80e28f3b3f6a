#pragma once

#include <string>
#include <vector>

#include "actors/output/line_writer.hpp"
#include "messages/snapshot.hpp"

namespace tidegate {

/// Commits checkpoints together with the outputs that are not files. The node's thread drives it.
/// `commit` may run on another, beside the writers and `is_full` but nothing else.
class Committer {
 public:
  virtual ~Committer() = default;

  /// Whether it has anything to commit, so that checkpoints are needed even without state.
  virtual bool needs_checkpoints() const = 0;
  /// Null for an output that it does not take.
  virtual LineWriter* writer(std::size_t output) const = 0;
  /// So much waits for the next cut that no more should be read before it.
  virtual bool is_full() const = 0;

  /// Takes the cursors of all partitions at a moment when no message is under way.
  virtual void cut(std::vector<std::string> cursors) = 0;
  /// Commits the last cut, with its snapshot if state is kept.
  virtual void commit(Snapshot& snapshot) = 0;
  /// No record has been read since the last commit, but commit markers may have been.
  virtual void commit_offsets(const std::vector<std::string>& /*cursors*/) {}
  /// After the last commit.
  virtual void finish() {}
};

}  // namespace tidegate
