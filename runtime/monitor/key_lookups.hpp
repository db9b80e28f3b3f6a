#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "actors/inspect/pending_request.hpp"
#include "runtime/monitor/live_inspector.hpp"
#include "runtime/monitor/progress_tracker.hpp"

namespace tidegate {

class StoreReader;

/// Reads of one key on request: each waits for its watermark, asks the key's shard, and then the feature's
/// store if it has one. The node's driving thread uses it.
class KeyLookups {
 public:
  /// Sends a probe to one shard of a feature.
  using Send =
      std::function<void(const std::shared_ptr<PendingRequest>&, std::size_t feature, std::size_t shard)>;

  /// The references must outlive it.
  KeyLookups(const Topology& topology, const Clock& clock, const Feeder& feeder,
             const ProgressTracker& survey, Send send, const std::function<void()>& wake);
  KeyLookups(const KeyLookups&) = delete;
  KeyLookups& operator=(const KeyLookups&) = delete;
  ~KeyLookups();

  /// Throws a UsageError if the inquiry makes no sense.
  void start(const LiveInspector::Call& request, std::size_t feature);
  void step();
  ArrivalTime next_step() const;

 private:
  enum class Stage : std::uint8_t { watermark, shard, store };
  struct LookUp {
    LiveInspector::Reply reply;
    std::shared_ptr<PendingRequest> inquest;
    std::size_t feature = 0;
    std::uint64_t ticket = 0;
    Stage stage = Stage::watermark;
    ValueInfo value;

    ArrivalTime deadline() const { return inquest->now + inquest->request.wait; }
  };

  /// Returns whether it has been answered.
  bool advance(LookUp& look_up);
  void finish(LookUp& look_up, Answer answer, std::string_view values) const;

  const Topology& topology_;
  const Clock& clock_;
  const Feeder& feeder_;
  const ProgressTracker& survey_;
  Send send_;
  const Topology rules_;
  std::list<LookUp> open_;
  std::uint64_t next_ticket_ = 0;
  std::mutex mutex_;
  std::map<std::uint64_t, AnswerBatch> fetched_;                ///< By ticket.
  std::map<std::size_t, std::unique_ptr<StoreReader>> stores_;  ///< By feature.
};

}  // namespace tidegate
