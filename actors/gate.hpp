#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "actors/output/change_merger.hpp"
#include "actors/output/line_writer.hpp"
#include "actors/shared_status.hpp"
#include "actors/source/partition_state.hpp"
#include "actors/trigger/ledger.hpp"
#include "base/clock.hpp"
#include "messages/store_reads.hpp"
#include "plan/topology.hpp"

namespace tidegate {

struct RemoteMessage;
class RemoteTransport;
struct Probe;
struct GateParts;

/// How actors take turns.
struct Scheduling {
  /// With none, actors run inside `Gate::drain` on its caller's thread, and one seed gives one trace.
  std::size_t threads = 0;
  std::uint64_t seed = 0;
  /// Without threads: any actor may run next. Otherwise all rows are applied before any trigger asks.
  bool any_order = false;
};

/// A partition that outputs name and a restored backup does not know, since it appeared later.
struct UnsavedPartition {
  PartitionState state;  ///< Only what the outputs hold of it.
  Position position;
  Bytes event;  ///< Its record at `position`, as an output quotes it. Empty if none does.
};

/// What a gate starts from.
struct GateStart {
  StoreReads* stores = nullptr;          ///< Must outlive the gate. Null if no need reads a store.
  RemoteTransport* transport = nullptr;  ///< Likewise. Null outside a cluster.
  const SavedState* saved = nullptr;     ///< Null for none.
  std::vector<std::vector<PartitionState>> partitions;     ///< For each source.
  std::vector<PublishedMarks> published;                   ///< For each feature.
  std::vector<std::vector<std::vector<SavedBatch>>> held;  ///< For each trigger and shard.
  Bytes unsaved_decisions;                  ///< For `corrections`: the lines written after the checkpoint.
  std::vector<std::string> unsaved_alerts;  ///< The lines of `alerts` written after the checkpoint.
  Bytes unsaved_corrections;                ///< Likewise, and that the checkpoint does not hold either.
  std::map<std::size_t, std::map<std::size_t, UnsavedPartition>>
      unsaved_partitions;  ///< By source and number.
};

/// All the actors of one pipeline. One thread drives it; results and failures come through the board.
class Gate {
 public:
  /// The references and the writers must outlive it. `outputs` is by output number, and null drops lines.
  Gate(const Topology& topology, const Clock& clock, SharedStatus& shared_status,
       std::vector<LineWriter*> outputs, Scheduling scheduling, GateStart start);
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate();

  /// Its first delivery must be drained before any other partition of the source gets another.
  void add_partition(std::size_t source, PartitionState state);
  void deliver(std::size_t source, std::size_t partition, ChunkDelivery delivery);
  /// Hands a router the answers that stores gave.
  void answer(std::size_t router, AnswerBatch answers);
  /// Hands on what another task sent. `horizon` is for its rows.
  void receive(RemoteMessage remote, EventTime horizon);
  /// Makes a router look at its deadlines, and send the asks of restored triggers.
  void tick(std::size_t router);
  /// Offers `fill` a probe with the name of each actor but the trigger keys, and sends it if that returns
  /// true.
  void probe(const std::function<bool(Probe&)>& fill);
  /// Hands whole lines to the sink.
  void write(std::size_t output, Bytes lines);

  /// Returns when every mailbox is empty and no actor runs.
  void drain();
  /// What changed since the last one. Call after `drain`.
  Snapshot snapshot(const std::vector<EventTime>& horizons, bool compact = false);
  Counters counters();
  GateParts& parts();

 private:
  struct Actors;
  std::unique_ptr<Actors> actors_;
};

}  // namespace tidegate
