#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connectors/kafka/checkpoint_markers.hpp"
#include "messages/outputs.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

// What a node's state holds about its Kafka transactions.
namespace tidegate::kafka {

/// The identity under which a state writes to its topics, and the last transaction that the state includes.
struct TransactionState {
  static std::optional<TransactionState> read(const SavedState& saved);
  StreamWrite write() const;

  std::string transactional_id;
  /// The Kafka key of the state's markers. It never changes, and copies of the state share it.
  std::string marker_key;
  CheckpointMarker last_marker;
  /// The output topics whose records the state accounts for. Absent in a state from an earlier release, which
  /// did not list them.
  std::optional<std::set<std::string>> topics;
};

/// The first phase of a two-phase commit: a checkpoint that is saved beside the state, and counts if and only
/// if the transaction with its marker was committed.
struct PreparedCheckpoint {
  static bool exists(const SavedState& saved);
  static std::optional<PreparedCheckpoint> read(const SavedState& saved);
  static StreamWrite write(const CheckpointMarker& marker, const Snapshot& snapshot);
  /// Adds the checkpoint's lines, before they are split over several transactions. A crash after the first of
  /// those would otherwise lose the rest.
  static StreamWrite append_lines(const std::vector<std::string>& topics,
                                  const std::vector<SharedOutput>& lines);
  static StreamWrite removal();

  CheckpointMarker marker;
  Snapshot snapshot;
  /// By output number. Like `lines`, it is empty unless `append_lines` was saved.
  std::vector<std::string> topics;
  std::vector<SharedOutput> lines;
};

/// Commits one write to the state by itself, outside any checkpoint.
void commit_one(SnapshotStore& store, StreamWrite write);

}  // namespace tidegate::kafka
