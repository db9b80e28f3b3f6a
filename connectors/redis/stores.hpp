#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "connectors/output/sink.hpp"
#include "messages/store_reads.hpp"
#include "plan/topology.hpp"

namespace tidegate {

class Gate;
class StoreReader;
class StoreWriter;

/// A node's readers and writers of outside stores. Answers and notifications are queued here for the node's
/// thread, since while a checkpoint is cut actors may get messages from nowhere else. Any thread may call the
/// functions of StoreReads; only the node's thread may call the others.
class Stores final : public StoreReads, public Sink {
 public:
  /// The references must outlive it. `wake` is called, on any thread, when there is something to take.
  /// Throws a Failure if a store refuses the credentials. Nothing is written before `start`.
  Stores(const Topology& topology, const Clock& clock, std::function<void()> wake);
  Stores(const Stores&) = delete;
  Stores& operator=(const Stores&) = delete;
  ~Stores() override;

  /// Throws a Failure if a store has evicted keys. A backfill calls it, since it may not know the newest
  /// values of those keys.
  void refuse_evicted() const;
  /// `saved` is null at a first start. `stop_requested` ends a wait for a store.
  void start(const SavedState* saved, std::function<bool()> stop_requested);
  /// Returns null unless the feature is published to a store. The feature's publisher uses the writer too, so
  /// drain the gate first.
  StoreWriter* store_writer(std::size_t feature) const;

  void submit(std::vector<StoreRead> reads) override;
  /// Takes the answers that have arrived, as a batch for each router; empty if there are none at all.
  std::vector<AnswerBatch> take_answers();

  void write(std::size_t feature, OutputBatch records) override;
  /// Passes acknowledged records on to their outputs, and logs outages. A replay waits here while a queue is
  /// full. Throws a Failure if a write is refused for good, or if nothing else is left to do and a store
  /// stays unreachable.
  void step(Gate& gate, bool sources_have_ended);
  /// Whether the source should not be read for now, since a store's queue is full.
  bool needs_backpressure(std::size_t source) const;
  /// Whether a store's queue is full.
  bool has_full_queue() const;
  /// When the oldest record that has not been passed on was made; infinite if there is none.
  ArrivalTime waiting_since() const;
  bool has_pending_work() const override { return waiting_since() != ArrivalTime::max(); }
  /// Which store takes no writes, and why; empty if all do.
  std::string stall_reason() const;

  /// Whether notifications have been passed on since the last cut.
  bool is_unsaved() const override { return is_unsaved_; }
  /// With state, it saves the records that have not been passed on.
  void cut(Checkpoint& checkpoint) override;
  /// Call with the gate drained, before the last checkpoint. It waits for the queued writes, but not for long
  /// after a request to stop.
  void drain_queues(Gate& gate);

 private:
  struct Published {
    std::size_t feature = 0;
    std::unique_ptr<StoreWriter> writer;
    bool is_full = false;
    std::string stall_reason;
  };

  void post(const AnswerBatch& batch);
  void forward_acknowledged(Gate& gate, bool may_give_up);
  void wait_briefly();

  const Topology& topology_;
  const Clock& clock_;
  std::function<void()> wake_;
  std::function<bool()> stop_requested_;
  std::mutex mutex_;
  std::vector<AnswerBatch> answers_;
  bool is_unsaved_ = false;
  std::vector<Published> published_;
  std::vector<std::unique_ptr<StoreReader>> readers_;  ///< For each feature; null if no need reads its store.
};

}  // namespace tidegate
