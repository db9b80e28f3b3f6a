#pragma once

#include <memory>
#include <string>
#include <vector>

#include "actors/output/line_writer.hpp"
#include "runtime/kafka/topic_outputs.hpp"

namespace tidegate::kafka {

class GroupOffsets;

/// All that a node writes to Kafka: its topics' records and its group's offsets. The node's thread drives it.
/// `commit` may run on another, beside the writers and `is_full` but nothing else.
class Link {
 public:
  /// Unless `live`, the plan must name no topic as an output, and no offsets are committed.
  /// Call it before the state is read: see `open_topic_outputs`.
  Link(const Plan& plan, const OutputOptions& options, bool live);
  ~Link();

  /// Whether it has anything to commit, so that checkpoints are needed even without state.
  bool is_used() const { return outputs_ || offsets_; }
  /// Null for an output that goes to no topic.
  LineWriter* writer(std::size_t output) const { return writers_[output].get(); }
  bool is_full() const { return outputs_ && outputs_->is_full(); }

  /// Takes the cursors of all partitions at a moment when no message is under way.
  void cut(std::vector<std::string> cursors);
  /// Commits the last cut, with its snapshot if state is kept.
  void commit(Snapshot& snapshot);
  /// No record has been read since the last commit, but commit markers may have been.
  void pass_markers(const std::vector<std::string>& cursors);
  /// After the last commit.
  void finish();

 private:
  SnapshotStore* store_;
  std::unique_ptr<TopicOutputs> outputs_;
  std::unique_ptr<GroupOffsets> offsets_;
  std::vector<std::unique_ptr<LineWriter>> writers_;
  std::vector<std::string> cursors_;
};

}  // namespace tidegate::kafka
