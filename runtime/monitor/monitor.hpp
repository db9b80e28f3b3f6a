#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "runtime/monitor/alarms.hpp"
#include "runtime/monitor/live_inspector.hpp"

namespace tidegate {

class Finalizer;
class Inquest;
class LookUps;

/// A node's watch on itself: it raises the alerts and answers inquiries. The node's driving thread uses it.
/// With neither alerts nor an inspector it does next to nothing.
class Monitor {
 public:
  /// What it refers to must outlive the monitor.
  struct Parts {
    const Topology& topology;
    const Clock& clock;
    Gate& gate;
    Board& board;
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
  bool should_put_off_checkpoint();
  bool is_unsaved() const { return alarms_.book().is_unsaved(); }
  void save(Snapshot& snapshot);

 private:
  /// An inquiry that waits for actors.
  struct Open {
    LiveInspector::Request request;
    std::shared_ptr<Inquest> inquest;
    std::vector<ActorFacts> asked;
    ArrivalTime give_up_at = ArrivalTime::max();
  };

  void check_alerts();
  void start(const LiveInspector::Request& request);
  void ask_actors(const LiveInspector::Request& request);
  /// `choose` is given each actor's name.
  std::vector<ActorFacts> probe(const std::shared_ptr<Inquest>& inquest,
                                const std::function<bool(std::string_view)>& choose);
  Findings gather(Open& open);
  /// Adds what takes no actor to know.
  void add_own(const Inquiry& inquiry, Findings& findings);
  void add_health(Findings& findings) const;
  void set_paused(const Inquiry& inquiry);

  Parts parts_;
  Duration interval_;
  ArrivalTime started_;
  ArrivalTime next_look_;
  ArrivalTime put_off_since_ = ArrivalTime::max();
  Survey survey_;
  Alarms alarms_;
  std::unique_ptr<LookUps> look_ups_;
  std::list<Open> open_;
  bool has_saved_ = false;
};

}  // namespace tidegate
