#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/file_descriptor.hpp"
#include "connectors/kafka/topic_outputs.hpp"
#include "connectors/output/committer.hpp"

namespace tidegate::kafka {

class GroupOffsets;

/// Commits all that a single node writes to Kafka: the records of its output topics, and its group's offsets.
/// `Committer` says which thread calls what.
class KafkaCommitter final : public Committer {
 public:
  /// Unless `live`, the plan must have no topic as an output, and no offsets are committed. Construct it
  /// before the state is read: see `open_topic_outputs`.
  KafkaCommitter(const Plan& plan, const OutputOptions& options, bool live);
  ~KafkaCommitter() override;

  bool needs_checkpoints() const override { return outputs_ || offsets_; }
  RecordWriter* writer(std::size_t output) const override { return writers_[output]; }
  bool is_full() const override { return outputs_ && outputs_->is_full(); }
  bool awaits_commit() const override { return outputs_ && outputs_->awaits_commit(); }

  void cut(Checkpoint& checkpoint) override;
  void commit(Snapshot& snapshot) override;
  void commit_offsets(const std::vector<std::string>& cursors) override;
  void finish(std::uint64_t last_checkpoint) override;

 private:
  SnapshotStore* store_;
  FileDescriptor host_lock_;
  std::unique_ptr<TopicOutputs> outputs_;
  std::unique_ptr<GroupOffsets> offsets_;
  std::vector<RecordWriter*> writers_;
  std::vector<std::string> cursors_;
};

}  // namespace tidegate::kafka
