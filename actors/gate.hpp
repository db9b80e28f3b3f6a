#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "actors/output/change_merger.hpp"
#include "actors/output/record_writer.hpp"
#include "actors/shared_status.hpp"
#include "actors/source/partition_state.hpp"
#include "actors/trigger/flaw_reporter.hpp"
#include "actors/trigger/ledger.hpp"
#include "base/clock.hpp"
#include "formats/decision_encoder.hpp"
#include "messages/store_reads.hpp"
#include "plan/topology.hpp"

namespace tidegate {

struct RemoteMessage;
class RemoteTransport;
struct Probe;
struct GateParts;

/// How actors are scheduled.
struct Scheduling {
  /// With no threads, actors run inside `Gate::drain` on its caller's thread, in an order that `seed`
  /// determines.
  std::size_t threads = 0;
  std::uint64_t seed = 0;
  /// Only without threads. If set, any actor may run next; otherwise all rows are applied before any trigger
  /// asks.
  bool any_order = false;
};

/// A partition that the outputs mention and a restored backup does not know, since it appeared after the
/// backup.
struct UnsavedPartition {
  PartitionState state;  ///< Only as much as the outputs show.
  Position position;
  Bytes event;  ///< Its record at `position`, as an output quotes it. Empty if none does.
};

/// The recovered state and the services that a gate starts with.
struct GateStart {
  /// If it is set, routers call it on their threads with each decision before it is encoded.
  DecisionObserver observe_decisions;
  StoreReads* stores = nullptr;          ///< Must outlive the gate. Null if no need reads a store.
  RemoteTransport* transport = nullptr;  ///< Must outlive the gate. Null outside a cluster.
  const SavedState* saved = nullptr;     ///< The checkpoint to restore; null for a fresh start.
  std::vector<std::vector<PartitionState>> partitions;     ///< For each source.
  std::vector<PublishedMarks> published;                   ///< For each feature.
  std::vector<std::vector<std::vector<SavedBatch>>> held;  ///< For each trigger and shard.
  /// Brings a batch of saved triggers up to date with the outputs. Those in `held` have been through it;
  /// parked ones are too many to be read ahead.
  std::function<void(const GateStart&, std::size_t trigger, SavedBatch&)> amend_parked;
  /// The decisions written after the checkpoint, which may still need `corrections`.
  Bytes unsaved_decisions;
  TriggerPlaces unsaved_flaws;  ///< The triggers that routers put on `rejects` after the checkpoint.
  std::vector<std::string> unsaved_alerts;  ///< The lines of `alerts` written after the checkpoint.
  /// The corrections written after the checkpoint, except those that the checkpoint holds itself.
  Bytes unsaved_corrections;
  std::map<std::size_t, std::map<std::size_t, UnsavedPartition>>
      unsaved_partitions;  ///< By source and number.
};

/// All the actors of one pipeline. One thread drives it. Results and failures come back through the
/// SharedStatus.
class Gate {
 public:
  /// The references and the writers must outlive the gate. `outputs` is indexed by output number, and a null
  /// writer discards its lines.
  Gate(const Topology& topology, const Clock& clock, SharedStatus& shared_status,
       std::vector<RecordWriter*> outputs, Scheduling scheduling, GateStart start);
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate();

  /// Adds a newly discovered partition. Its first delivery must be drained before any other partition of the
  /// source gets another.
  void add_partition(std::size_t source, PartitionState state);
  /// Its receipt names its partition. The receipts of a partition are numbered from 0, without a gap.
  void deliver(ChunkDelivery delivery);
  /// Passes answers that were read from stores to a router.
  void answer(std::size_t router, AnswerBatch answers);
  /// Passes a message from another task to its actor. Rows get `horizon` as theirs.
  void receive(RemoteMessage remote, EventTime horizon);
  /// Makes a router look at its deadlines, and send the asks of restored triggers.
  void tick(std::size_t router);
  /// Calls `fill` with a named probe for each actor but the trigger keys, and sends that probe if `fill`
  /// returns true.
  void probe(const std::function<bool(Probe&)>& fill);
  /// Probes one shard of the probe's feature, or each partition of a source, where this gate runs them.
  void probe_shard(std::size_t shard, Probe probe);
  void probe_partitions(std::size_t source, const Probe& probe);

  /// Call after `drain`, once the topology has taken rules that are known to compile.
  void take_new_rules();

  /// Sends records to the sink.
  void write(std::size_t output, OutputBatch records);

  /// Returns when every mailbox is empty and no actor runs.
  void drain();
  /// Sends every actor a barrier, and returns what has changed since the last snapshot. Call it after
  /// `drain`.
  Snapshot snapshot(const std::vector<EventTime>& horizons, bool compact = false);
  Counters counters();
  GateParts& parts();

 private:
  struct Actors;
  std::unique_ptr<Actors> actors_;
};

}  // namespace tidegate
