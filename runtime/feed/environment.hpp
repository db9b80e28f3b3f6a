#pragma once

#include <functional>
#include <memory>

#include "base/clock.hpp"
#include "connectors/output/disk.hpp"
#include "runtime/feed/open_source.hpp"

namespace tidegate {

class Committer;
class RemoteTransport;
class SnapshotStore;

/// The outside world, as a node sees it. The simulator passes in its own.
struct Environment {
  using OpenSource = std::function<std::unique_ptr<SourceReader>(const SourcePlan&, ReadOptions)>;

  const Clock& clock;
  Disk& disk;
  OpenSource open_source = tidegate::open_source;
  std::function<bool(const std::string& cursor)> can_rewind = can_rewind_fully;
  /// Called, on any thread, when `Node::step` has something to do.
  std::function<void()> wake = [] {};
  /// Called, on any thread, by work that waits for a broker.
  std::function<bool()> stop_requested = [] { return false; };
  /// Waits for work and steps the node once, as its loop does. A repair calls it while another thread does
  /// its long work. Without it, the node waits for that work.
  std::function<void()> take_turn;
  /// Checkpoints are committed on the node's own thread, and do not wait for the device.
  bool simulated = false;

  /// Set for a cluster's task: it carries messages to the other tasks.
  RemoteTransport* transport = nullptr;
  /// In a cluster: adds a note to the next shuffle batch for a task, which may be this one. It is for the
  /// `[finalize]` table of this name or, without one, for repairs.
  std::function<void(std::size_t task, std::string_view table, std::string_view note)> send_note;
  /// Set for a cluster's task. It brings the local copy of the state up to date, and returns the committer,
  /// which takes every output.
  std::function<std::unique_ptr<Committer>(SnapshotStore&)> open_committer;
  /// Whether the task still belongs to this node. It is asked, on any thread, just before a write that Kafka
  /// cannot fence.
  std::function<bool()> is_owner = [] { return true; };
};

}  // namespace tidegate
