#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "cluster/task/replicated_state.hpp"
#include "cluster/task/shuffle.hpp"
#include "cluster/task/task_counters.hpp"
#include "connectors/output/committer.hpp"

namespace tidegate::cluster {

/// Commits each of a task's checkpoints as one transaction, which holds its output lines, its shuffle batches
/// and its change of state.
class TaskCommitter final : public Committer, private RecordWriter {
 public:
  /// What the task adds to a checkpoint, beside the node's own snapshot.
  struct Cut {
    std::vector<std::vector<Bytes>> shuffle_batches;
    std::int64_t inbox_offset = 0;
    TaskCounters counters;  ///< Counted since the task started on this node.
  };

  /// The references must outlive it. `saved` are the counters in the task's state.
  TaskCommitter(const Plan& plan, const Clock& clock, ReplicatedState& state, const ShuffleWriter& shuffle,
                TaskCounters saved, std::function<Cut()> take_cut);

  /// The counters as of the last commit. Any thread may call it.
  TaskCounters counters() const;

  bool needs_checkpoints() const override { return true; }
  RecordWriter* writer(std::size_t output) const override { return writers_[output]; }
  bool is_full() const override;
  bool is_unsaved() const override { return !open_.empty() || shuffle_.bytes() > 0; }
  void cut(Checkpoint& checkpoint) override;
  void commit(Snapshot& snapshot) override;
  void drop_earlier_states() override { state_.write_base(); }

 private:
  void take(const SharedOutput& records) override;

  const Clock& clock_;
  ReplicatedState& state_;
  const ShuffleWriter& shuffle_;
  std::function<Cut()> take_cut_;
  std::vector<RecordWriter*> writers_;
  std::vector<SharedOutput> open_;
  std::size_t open_bytes_ = 0;
  TaskLog::Transaction cut_;
  std::int64_t inbox_offset_ = 0;
  /// The counters of the task's earlier runs, plus the number and time of this run's commits.
  TaskCounters earlier_;
  TaskCounters cut_counters_;
  mutable std::mutex mutex_;
  TaskCounters committed_;
};

}  // namespace tidegate::cluster
