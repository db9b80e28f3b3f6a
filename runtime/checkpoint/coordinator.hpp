#pragma once

#include <chrono>
#include <future>
#include <vector>

#include "connectors/output/committer.hpp"
#include "runtime/checkpoint/manifest_writer.hpp"
#include "runtime/checkpoint/participant.hpp"
#include "runtime/feed/feeder.hpp"

namespace tidegate {

class SnapshotStore;

/// Takes a node's checkpoints, one at a time. The node's thread cuts each one, and may leave the commit to a
/// thread of its own. A commit that fails there is thrown by the feeder's next `collect`.
class CheckpointCoordinator {
 public:
  /// Everything that it refers to must outlive the coordinator.
  struct Parts {
    Gate& gate;
    SharedStatus& shared_status;
    Feeder& feeder;
    ManifestWriter& manifest;
    Committer& committer;
    std::vector<Sink*> sinks;  ///< The committer is one of them.
    std::vector<CheckpointParticipant*> participants;
    bool keeps_state = false;
    bool compacts_at_stop = false;   ///< The last checkpoint holds only live history.
    SnapshotStore* store = nullptr;  ///< Null unless the state is nowhere else.
  };

  explicit CheckpointCoordinator(Parts parts) : parts_(std::move(parts)) {}

  /// False if there is neither a state nor a sink to commit to.
  bool is_needed() const;
  /// Whether a commit is still running in the background.
  bool is_busy() const;
  /// Whether a checkpoint would differ from the last one.
  bool has_changes() const;

  /// How much input has been read since the last one was cut.
  std::uint64_t unsaved_bytes() const { return parts_.feeder.bytes_read() - saved_bytes_; }
  /// Returns once the checkpoint is committed. `first` goes into its snapshot ahead of all else.
  void checkpoint_now(Snapshot first = {});
  /// Returns once the checkpoint is cut. The result is ready when the commit has ended, well or not.
  std::shared_future<void> checkpoint_in_background();
  /// Stands in for a checkpoint when there are no changes.
  void commit_offsets();
  /// Takes the last checkpoint, if one is needed, and finishes the sinks.
  void finish();

 private:
  using Instant = std::chrono::steady_clock::time_point;
  /// Chunks delivered and triggers decided.
  using Activity = std::pair<std::uint64_t, std::uint64_t>;

  Activity activity() const;
  std::vector<std::string> cursors() const;
  void wait_for_commit();
  Checkpoint cut(Snapshot first);
  void commit(Checkpoint checkpoint, Instant started);
  void record_commit(const Checkpoint& checkpoint, Instant started) const;

  Parts parts_;
  Activity saved_activity_;
  std::uint64_t saved_bytes_ = 0;
  std::shared_future<void>
      running_;  ///< Last, so that a commit has ended before anything that it uses is gone.
};

}  // namespace tidegate
