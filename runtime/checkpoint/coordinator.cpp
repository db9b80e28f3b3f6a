#include "runtime/checkpoint/coordinator.hpp"

#include <algorithm>

#include "actors/inspect/recent_output.hpp"
#include "base/clock.hpp"
#include "base/log.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate {

Checkpoint CheckpointCoordinator::cut(Snapshot first) {
  // With no message in flight, every actor, reader and output belongs to one cut.
  parts_.feeder.drain();
  saved_activity_ = activity();
  saved_bytes_ = parts_.feeder.bytes_read();
  Checkpoint checkpoint{parts_.manifest.next_checkpoint(), cursors(), std::move(first)};
  for (Sink* sink : parts_.sinks) sink->cut(checkpoint);
  if (!parts_.keeps_state) return checkpoint;

  const bool compacts = parts_.compacts_at_stop && parts_.manifest.is_stopped();
  std::ranges::move(parts_.gate.snapshot(parts_.feeder.horizons(), compacts),
                    std::back_inserter(checkpoint.snapshot));
  parts_.shared_status.throw_if_failed();
  for (CheckpointParticipant* participant : parts_.participants) participant->save(checkpoint.snapshot);
  checkpoint.snapshot.push_back(parts_.manifest.write(parts_.feeder));
  return checkpoint;
}

void CheckpointCoordinator::commit(Checkpoint checkpoint, Instant started) {
  try {
    // 1. Files are synced, since the state that follows no longer holds the triggers behind their lines.
    for (Sink* sink : parts_.sinks) sink->pre_commit();
    if (parts_.store != nullptr) parts_.store->commit_ahead(checkpoint.snapshot);
    for (StreamWrite& write : checkpoint.snapshot) write.load();
    // 2. The commit point: Kafka's one transaction, or else LMDB's. A crash before it repeats the interval.
    parts_.committer.commit(checkpoint.snapshot);
    // 3. Corrections and final markers appear. After a crash here, recovery writes them from the state.
    for (Sink* sink : parts_.sinks) sink->post_commit();
  } catch (const std::exception& error) {
    return parts_.shared_status.fail(describe_failure(error));
  }
  record_commit(checkpoint, started);
}

void CheckpointCoordinator::checkpoint_now(Snapshot first) {
  wait_for_commit();
  const Instant started = std::chrono::steady_clock::now();
  commit(cut(std::move(first)), started);
  parts_.shared_status.throw_if_failed();
}

std::shared_future<void> CheckpointCoordinator::checkpoint_in_background() {
  wait_for_commit();
  const Instant started = std::chrono::steady_clock::now();
  // The checkpoint is moved once more, so that its memory goes when the commit ends, not when the future
  // does.
  running_ = std::async(std::launch::async, [this, started, checkpoint = cut({})]() mutable {
    commit(std::move(checkpoint), started);
  });
  return running_;
}

void CheckpointCoordinator::commit_offsets() {
  if (parts_.committer.needs_checkpoints()) parts_.committer.commit_offsets(cursors());
}

void CheckpointCoordinator::finish() {
  for (Sink* sink : parts_.sinks) sink->flush();
  parts_.manifest.mark_stopped();
  if (is_needed()) checkpoint_now();
  if (std::ranges::any_of(parts_.sinks, &Sink::has_unsynced_lines)) checkpoint_now();
  for (Sink* sink : parts_.sinks) sink->finish(parts_.manifest.last_checkpoint());
}

bool CheckpointCoordinator::is_needed() const {
  return parts_.keeps_state || std::ranges::any_of(parts_.sinks, &Sink::needs_checkpoints);
}

bool CheckpointCoordinator::is_busy() const {
  return running_.valid() && running_.wait_for(std::chrono::seconds{0}) != std::future_status::ready;
}

bool CheckpointCoordinator::has_changes() const {
  return saved_activity_ != activity() || std::ranges::any_of(parts_.sinks, &Sink::is_unsaved) ||
         (parts_.keeps_state && std::ranges::any_of(parts_.participants, &CheckpointParticipant::is_unsaved));
}

CheckpointCoordinator::Activity CheckpointCoordinator::activity() const {
  return {parts_.feeder.chunks_delivered(), parts_.feeder.status().decided};
}

std::vector<std::string> CheckpointCoordinator::cursors() const {
  std::vector<std::string> all;
  if (!parts_.committer.needs_checkpoints()) return all;
  for (const InputPartition& partition : parts_.feeder.partitions())
    all.push_back(partition.reader->cursor());
  return all;
}

void CheckpointCoordinator::wait_for_commit() {
  if (running_.valid()) std::exchange(running_, {}).get();
}

void CheckpointCoordinator::record_commit(const Checkpoint& checkpoint, Instant started) const {
  std::size_t bytes = 0;
  for (const StreamWrite& write : checkpoint.snapshot) {
    for (const Bytes& block : write.blocks) bytes += block.size();
  }
  const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - started;
  log_debug("checkpoint {}: {} bytes in {:.3f} ms", checkpoint.number, bytes, took.count());
  if (RecentOutput* recent = parts_.shared_status.recent_output()) {
    recent->record_checkpoint(checkpoint.number, WallClock::system_date(), std::chrono::round<Duration>(took),
                              bytes);
  }
}

}  // namespace tidegate
