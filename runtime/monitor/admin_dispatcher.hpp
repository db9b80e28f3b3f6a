#pragma once

#include <list>
#include <memory>

#include "runtime/monitor/actor_prober.hpp"
#include "runtime/monitor/actor_query.hpp"
#include "runtime/monitor/key_lookups.hpp"
#include "runtime/monitor/live_inspector.hpp"
#include "runtime/monitor/node_reporter.hpp"
#include "runtime/monitor/trial_rounds.hpp"

namespace tidegate {

/// Takes the admin requests that are queued at a node's inspector, and routes each to what can answer it: the
/// key look-ups, the actors, or the reporter alone. It never waits for an actor that has a thread. Each
/// request gets exactly one response, which for a bad request is a failure. The monitor owns it, and only the
/// driving thread calls it.
class AdminDispatcher {
 public:
  /// The references must outlive it, and `node` must have an inspector. `started` is when this run began.
  AdminDispatcher(const MonitoredNode& node, ProgressTracker& progress, const AlertEvaluator& alerts,
                  ArrivalTime started);

  /// Starts the new requests, and responds to those that are complete or overdue at `now`.
  void step(ArrivalTime now);
  ArrivalTime next_step() const;
  void take_new_rules() { trials_.take_new_rules(); }

  /// Call one of these two before destroying it. `flush` responds with the replies that have come so far.
  void flush();
  /// Fails the requests that wait for actors, and then waits until no probe is under way.
  void abort();

 private:
  struct OpenQuery {
    ActorQuery query;
    std::shared_ptr<PendingRequest> pending;
    LiveInspector::Reply reply;
  };

  void dispatch(const LiveInspector::Call& call);
  void query_actors(const LiveInspector::Call& call);
  void respond(const OpenQuery& open);
  void set_paused(const AdminRequest& request);

  const MonitoredNode& node_;
  ActorProber prober_;
  NodeReporter reporter_;
  KeyLookups lookups_;
  TrialRounds trials_{node_};
  std::list<OpenQuery> open_;
};

}  // namespace tidegate
