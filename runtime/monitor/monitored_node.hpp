#pragma once

#include <functional>
#include <string>

namespace tidegate {

struct AdminRequest;
struct AdminResponse;
class Clock;
class Feeder;
class Finalizer;
class Gate;
class LiveInspector;
class PipeOutputs;
class SharedStatus;
class Stores;
struct Topology;

/// The parts of a node that its monitor reads and acts on. They must all outlive the monitor.
struct MonitoredNode {
  const Topology& topology;
  const Clock& clock;
  Gate& gate;
  SharedStatus& shared_status;
  Feeder& feeder;
  LiveInspector* inspector = nullptr;  ///< Null if the node serves no admin requests.
  std::function<void()> wake = [] {};  ///< Wakes the driving thread. Any thread may call it.
  std::string state;                   ///< The state directory; empty if there is none.
  bool runs_actors = true;             ///< The gate has no threads, so its actors run only in `Gate::drain`.
  bool stopped = false;                ///< The node was restored from a checkpoint only to be inspected.
  const Finalizer* finalizer = nullptr;
  const Stores* stores = nullptr;
  const PipeOutputs* pipes = nullptr;
  /// Takes `erase`, `repair`, `finalize` and `manifest`, which need the whole node. Null for a node that is
  /// only inspected.
  std::function<AdminResponse(const AdminRequest&)> handle_for_node;
};

}  // namespace tidegate
