#pragma once

#include <absl/container/btree_set.h>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "actors/trigger/saved_triggers.hpp"
#include "base/memory_budget.hpp"
#include "storage/checkpoint/numbered_streams.hpp"

namespace tidegate {

/// Triggers that were read together, as they are kept on disk.
struct ParkedBatch {
  ArrivalTime deadline;  ///< Minus infinity if their timeout has not started.
  Duration paused{0};    ///< As in `TriggerBatch`.
  SavedBatch saved;
};

/// Visits the batches in a block of parked triggers. Throws a Failure if the block is damaged.
void for_each_parked(std::string_view block, const std::function<void(ParkedBatch&)>& visit);

/// The held triggers of one shard and kind for which memory has no room. Nothing watches for their needs, so
/// each comes back at a time that it is given, or when there is room, and asks again.
class ParkedTriggers {
 public:
  /// The topology must outlive it.
  ParkedTriggers(const Topology& topology, std::size_t trigger, std::size_t shard);

  std::size_t size() const { return size_; }
  /// As `Ledger::oldest`.
  EventTime oldest() const { return by_oldest_.empty() ? EventTime::max() : by_oldest_.begin()->first; }
  ArrivalTime next_due() const { return by_due_.empty() ? ArrivalTime::max() : by_due_.begin()->first; }

  /// They will be due after `delay`, or up to half of that sooner.
  void add(const HeldBatch& held, SelectionView rows, ArrivalTime deadline, ArrivalTime now, Duration delay);

  // These take one block out, and there must be one.
  std::vector<ParkedBatch> take_due() { return take(by_due_.begin()->second); }
  std::vector<ParkedBatch> take_oldest() { return take(by_oldest_.begin()->second); }

  /// Visits at least the batches that have `text` in them. It reads all from disk.
  void for_each(const std::function<void(ParkedBatch&)>& visit, std::string_view text = {}) const;
  /// Visits the batches of the block that has the oldest trigger, if there is one.
  void for_each_oldest(const std::function<void(ParkedBatch&)>& visit) const;

  void save(Snapshot& snapshot);
  /// Visits the batches that the state has. It keeps none of them, so they have to be held again.
  void restore(const SavedState& saved, const std::function<void(ParkedBatch&)>& visit);

 private:
  struct Block {
    Bytes read() const { return stored ? stored->blocks.front().read() : open; }

    ArrivalTime due;
    EventTime oldest = EventTime::max();
    std::size_t size = 0;
    Bytes open;
    std::shared_ptr<StoredStream> stored;  ///< Null while it is open.
  };

  void store(Block& block);
  std::vector<ParkedBatch> take(std::uint64_t number);
  void count();

  const Topology& topology_;
  NumberedStreams streams_;
  std::map<std::uint64_t, Block> blocks_;
  std::map<int, std::uint64_t> open_;  ///< The block that takes triggers, by the logarithm of their delay.
  absl::btree_set<std::pair<ArrivalTime, std::uint64_t>> by_due_;
  absl::btree_set<std::pair<EventTime, std::uint64_t>> by_oldest_;
  std::uint64_t next_number_ = 0;
  std::size_t size_ = 0;
  std::uint64_t stored_bytes_ = 0;
  bool is_unsaved_ = true;
  MemoryAccount index_;
  MemoryAccount disk_;
};

}  // namespace tidegate
