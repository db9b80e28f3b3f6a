#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <functional>
#include <memory>

#include "actors/trigger/held_batch.hpp"
#include "actors/trigger/saved_triggers.hpp"
#include "plan/topology.hpp"
#include "storage/checkpoint/state_journal.hpp"

namespace tidegate {

/// The held triggers of one shard of one of the pipeline's triggers, by ticket.
class Ledger {
 public:
  /// A trigger's place. It lasts until the next `tidy`.
  struct Entry {
    /// Sorts the entries of a batch together, and by their rows.
    std::pair<std::size_t, std::uint64_t> place() const {
      return {batch->batch().trigger, batch->ticket(index)};
    }

    HeldBatch* batch = nullptr;
    std::size_t index = 0;
  };
  using Batches = absl::btree_map<std::uint64_t, std::unique_ptr<HeldBatch>>;

  Ledger(const Topology& topology, std::size_t trigger, std::size_t shard);
  /// For the look-ups of a deferred need. It is never saved: restored triggers make them again.
  Ledger(const Topology& topology, const Need& deferred);

  std::size_t held() const { return held_; }
  const Batches& batches() const { return batches_; }
  EventTime oldest() const { return oldest_.empty() ? EventTime::max() : *oldest_.begin(); }

  HeldBatch& add(TriggerBatch batch, Buffer<HeldBatch::Parent> parents = {});
  /// No batch if the trigger has been released. The trigger's batch counts as changed if `to_change`.
  Entry find(std::uint64_t ticket, bool to_change) {
    const std::size_t index = last_touched_ == nullptr ? 0 : last_touched_->index_of(ticket);
    return last_touched_ != nullptr && index < last_touched_->size() ? Entry{last_touched_, index}
                                                                     : search(ticket, to_change);
  }
  void release(Entry entry) {
    entry.batch->release(entry.index);
    --held_;
  }
  /// Frees what the triggers released since the last call took.
  void tidy();

  /// The next `save` drops the entries of released triggers too.
  void save_anew() { journal_.invalidate(); }
  void save(Snapshot& snapshot);

 private:
  Entry search(std::uint64_t ticket, bool to_change);
  void pack_batch(std::uint64_t first_ticket, const HeldBatch* batch);

  const Topology& topology_;
  NeedRange needs_;
  bool durable_;
  bool keeps_oldest_exact_;  ///< A released trigger must not keep its partition from being final.
  Batches batches_;          ///< By the first ticket that each ever had.
  absl::btree_multiset<EventTime> oldest_;
  std::uint64_t next_ticket_ = 0;
  std::size_t held_ = 0;
  std::vector<std::uint64_t> touched_;
  HeldBatch* last_touched_ = nullptr;
  absl::btree_set<std::uint64_t> unsaved_;
  std::uint64_t saved_before_ = 0;
  StateJournal journal_;
};

}  // namespace tidegate
