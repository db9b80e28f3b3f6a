#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "runtime/monitor/alert_evaluator.hpp"
#include "runtime/monitor/live_inspector.hpp"

namespace tidegate {

class Finalizer;
class PendingRequest;
class KeyLookups;

/// A node's watch on itself: it raises the alerts and answers inquiries. The node's driving thread uses it.
/// With neither alerts nor an inspector it does next to nothing.
class Monitor {
 public:
  /// What it refers to must outlive the monitor.
  struct Parts {
    const Topology& topology;
    const Clock& clock;
    Gate& gate;
    SharedStatus& shared_status;
    Feeder& feeder;
    LiveInspector* inspector = nullptr;
    std::function<void()> wake = [] {};
    std::string state;        ///< The directory, if there is one.
    bool runs_actors = true;  ///< The gate has no threads.
    bool stopped = false;     ///< The node was restored only to be looked at.
    const Finalizer* finalizer = nullptr;
    const Stores* stores = nullptr;
    const PipeOutputs* pipes = nullptr;
  };

  /// `saved` may be null. `alert_lines` are those that were written after it was saved.
  Monitor(Parts parts, const SavedState* saved, const std::vector<std::string>& alert_lines);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor();

  void step();
  ArrivalTime next_step() const;
  /// Call when the node stops, with its actors drained.
  void finish();

  /// Whether an output has taken nothing for a while. A checkpoint would wait for it, and blind the monitor.
  bool should_defer_checkpoint();
  bool is_unsaved() const { return alarms_.log().is_unsaved(); }
  void save(Snapshot& snapshot);

 private:
  /// An inquiry that waits for actors.
  struct Open {
    LiveInspector::Call request;
    std::shared_ptr<PendingRequest> inquest;
    std::vector<ActorInfo> asked;
    ArrivalTime give_up_at = ArrivalTime::max();
  };

  void check_alerts();
  void start(const LiveInspector::Call& request);
  void ask_actors(const LiveInspector::Call& request);
  /// `choose` is given each actor's name.
  std::vector<ActorInfo> probe(const std::shared_ptr<PendingRequest>& pending,
                               const std::function<bool(std::string_view)>& choose);
  AdminResponse gather(Open& open);
  /// Adds what takes no actor to know.
  void add_own(const AdminRequest& inquiry, AdminResponse& response);
  void add_health(AdminResponse& response) const;
  void set_paused(const AdminRequest& inquiry);

  Parts parts_;
  Duration interval_;
  ArrivalTime started_;
  ArrivalTime next_look_;
  ArrivalTime put_off_since_ = ArrivalTime::max();
  ProgressTracker survey_;
  AlertEvaluator alarms_;
  std::unique_ptr<KeyLookups> look_ups_;
  std::list<Open> open_;
  bool has_saved_ = false;
};

}  // namespace tidegate
