#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connectors/kafka/checkpoint_markers.hpp"
#include "messages/outputs.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

// What the state holds about transactions.
namespace tidegate::kafka {

/// Whose transactions these are, and the last one that the state includes.
struct TransactionState {
  static std::optional<TransactionState> read(const SavedState& saved);
  StreamWrite write() const;

  std::string transactional_id;
  std::string marker_key;  ///< Of the markers. It stays with the state, and with copies of it.
  CheckpointMarker last_marker;
  /// The output topics whose records it accounts for. Earlier releases did not list them.
  std::optional<std::set<std::string>> topics;
};

/// A checkpoint that counts if, and only if, the transaction with its marker was committed.
struct PreparedCheckpoint {
  static bool exists(const SavedState& saved);
  static std::optional<PreparedCheckpoint> read(const SavedState& saved);
  static StreamWrite write(const CheckpointMarker& marker, const Snapshot& snapshot);
  /// Adds the checkpoint's lines, which a crash would otherwise lose once only some of them are committed.
  static StreamWrite append_lines(const std::vector<std::string>& topics, const std::vector<Lines>& lines);
  static StreamWrite removal();

  CheckpointMarker marker;
  Snapshot snapshot;
  std::vector<std::string> topics;  ///< By output number. With `lines`, empty unless they were added.
  std::vector<Lines> lines;
};

/// Commits one write to the state by itself, outside any checkpoint.
void commit_one(SnapshotStore& store, StreamWrite write);

}  // namespace tidegate::kafka
