#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "actors/output/record_writer.hpp"
#include "messages/snapshot.hpp"

namespace tidegate {

/// One checkpoint, from its cut until it is committed.
struct Checkpoint {
  std::uint64_t number = 0;
  std::vector<std::string> cursors;  ///< Of each partition, if the committer needs checkpoints.
  Snapshot snapshot;                 ///< The changes of state. It is dropped if no state is kept.
};

/// A destination of output, in the phases of a two-phase commit. `CheckpointCoordinator::commit` gives their
/// order. The node's thread calls everything but `pre_commit` and `post_commit`. Those may run on another
/// thread, beside the writers, `poll` and `has_backpressure`. Every fault is a Failure, which ends the node.
class Sink {
 public:
  virtual ~Sink() = default;

  /// Where the sink actor puts this output's lines. Null for an output that goes elsewhere.
  virtual RecordWriter* writer(std::size_t /*output*/) const { return nullptr; }
  /// Whether it commits anything by itself, so that checkpoints are needed even without state.
  virtual bool needs_checkpoints() const { return false; }

  /// Called at each step of the node.
  virtual void poll() {}
  /// Whether no more input should be read until it has written what it holds.
  virtual bool has_backpressure() const { return false; }
  /// Whether so much waits for the next checkpoint that no more should be read before it.
  virtual bool is_full() const { return false; }
  /// Whether it has records that no reader sees before the next checkpoint. It wakes the node at the first.
  virtual bool awaits_commit() const { return false; }
  /// Whether it has work left that keeps the node running after the last input.
  virtual bool has_pending_work() const { return false; }
  /// Whether it needs a checkpoint although no record has been read or decided since the last.
  virtual bool is_unsaved() const { return false; }

  /// Sets apart what belongs to this checkpoint, and adds its own state. No message is in flight.
  virtual void cut(Checkpoint& checkpoint) = 0;
  /// Makes durable what must be so before the checkpoint is.
  virtual void pre_commit() {}
  /// Shows what must not be seen until the checkpoint is durable.
  virtual void post_commit() {}

  /// Called before the last checkpoint, when no more lines will come.
  virtual void flush() {}
  /// Whether `post_commit` has written lines that only a further checkpoint makes durable.
  virtual bool has_unsynced_lines() const { return false; }
  /// Called after the last checkpoint.
  virtual void finish(std::uint64_t /*last_checkpoint*/) {}
};

}  // namespace tidegate
