#pragma once

#include <memory>
#include <vector>

#include "connectors/redis/stores.hpp"
#include "runtime/checkpoint/coordinator.hpp"
#include "runtime/checkpoint/promise_journal.hpp"
#include "runtime/finalize/finalizer.hpp"
#include "runtime/land/landing.hpp"
#include "runtime/monitor/monitor.hpp"
#include "runtime/node/node_options.hpp"
#include "runtime/repair/repairs.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate {

/// Owns everything that a node runs. Parts refer to those before them, and are destroyed from the last up, so
/// each thread has ended before what it uses is gone. It never moves.
struct NodeParts {
  NodeOptions options;
  Environment environment;
  std::unique_ptr<SnapshotStore> store;  ///< Null if no state is kept.
  std::unique_ptr<Committer> committer;
  std::unique_ptr<Topology> topology;
  std::unique_ptr<FileSink> files;
  std::unique_ptr<Sink> flat_files;
  std::unique_ptr<ManifestWriter> manifest;
  std::vector<std::unique_ptr<SourceReader>> sources;
  std::unique_ptr<Stores> stores;
  std::unique_ptr<SharedStatus> shared_status;
  std::unique_ptr<Finalizer> finalizer;
  std::unique_ptr<Landing> landing;
  std::vector<Sink*> sinks;  ///< In the order in which each phase of a commit visits them.
  std::unique_ptr<Gate> gate;
  std::unique_ptr<PromiseJournal> promises;  ///< Null unless it is needed.
  std::unique_ptr<Feeder> feeder;
  std::unique_ptr<Monitor> monitor;
  std::unique_ptr<CheckpointCoordinator> checkpoints;
  std::unique_ptr<Repairs> repairs;
};

}  // namespace tidegate
