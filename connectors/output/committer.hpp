#pragma once

#include <string>
#include <vector>

#include "connectors/output/sink.hpp"

namespace tidegate {

/// The one sink whose commit is the checkpoint's commit point. It saves the snapshot, in one transaction with
/// the records of its topics if it has any. `commit` runs on the thread of `Sink::pre_commit`.
class Committer : public Sink {
 public:
  /// Commits the last cut, with its snapshot if state is kept.
  virtual void commit(Snapshot& snapshot) = 0;
  /// Called in place of a checkpoint when no record has been read, since the readers may still have passed
  /// over Kafka's transaction markers.
  virtual void commit_offsets(const std::vector<std::string>& /*cursors*/) {}

  /// Call right after a commit. Where earlier states are kept, as in a cluster's log, they are dropped.
  virtual void drop_earlier_states() {}
};

}  // namespace tidegate
