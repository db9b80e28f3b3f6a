#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "actors/inspect/pending_request.hpp"
#include "runtime/monitor/actor_prober.hpp"
#include "runtime/monitor/live_inspector.hpp"
#include "runtime/monitor/progress_tracker.hpp"

namespace tidegate {

class StoreReader;

/// Serves `get` and `look_up` requests. Each waits for the watermark for as long as it allows, then asks the
/// key's shard, and then the feature's store if there is one. Only the driving thread calls it. The
/// destructor fails the requests that are still open.
class KeyLookups {
 public:
  /// The references must outlive it.
  KeyLookups(const MonitoredNode& node, const ProgressTracker& progress, const ActorProber& prober);
  KeyLookups(const KeyLookups&) = delete;
  KeyLookups& operator=(const KeyLookups&) = delete;
  ~KeyLookups();

  /// Throws a UsageError if the key or the options do not suit the feature.
  void start(const LiveInspector::Call& call, std::size_t feature);
  void step();
  ArrivalTime next_step() const;

 private:
  enum class Stage : std::uint8_t { watermark, shard, store };
  struct OpenLookup {
    LiveInspector::Reply reply;
    std::shared_ptr<PendingRequest> pending;
    std::size_t feature = 0;
    std::uint64_t ticket = 0;
    Stage stage = Stage::watermark;
    ValueInfo value;

    ArrivalTime deadline() const { return pending->now + pending->request.wait; }
  };

  /// Takes the look-up through as many stages as it can, and returns whether it has been answered.
  bool advance(OpenLookup& look_up);
  void finish(OpenLookup& look_up, Answer answer, std::string_view cells) const;

  const Topology& topology_;
  const Clock& clock_;
  const Feeder& feeder_;
  const ProgressTracker& progress_;
  const ActorProber& prober_;
  /// The node's plan, with one default need for each feature in place of its triggers.
  const Topology lookup_topology_;
  std::list<OpenLookup> open_;
  std::uint64_t next_ticket_ = 0;
  std::mutex mutex_;
  /// The stores' answers, by ticket. Their threads add to it under `mutex_`.
  std::map<std::uint64_t, AnswerBatch> fetched_;
  std::map<std::size_t, std::unique_ptr<StoreReader>> stores_;  ///< By feature.
};

}  // namespace tidegate
