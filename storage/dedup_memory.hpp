#pragma once

#include "messages/topology.hpp"
#include "storage/journal.hpp"
#include "storage/time_sets.hpp"

namespace tidegate {

/// The ids of one trigger in one partition, for `dedup`. It forgets those that only an expired trigger
/// could repeat, at points that depend on the log alone, so that a restart changes nothing.
class DedupMemory {
 public:
  DedupMemory(const Topology& topology, std::size_t trigger, std::size_t partition);

  /// Remembers the id, and tells whether it came before. `greatest` is the partition's greatest time.
  bool repeats(std::string_view id, EventTime time, EventTime greatest);

  void save(Snapshot& snapshot);
  void restore(const SavedState& saved);

 private:
  void pack_id(std::string_view id, EventTime time);
  void pack_counters();

  const TriggerPlan& trigger_;
  bool durable_;
  TimeSets ids_;
  std::uint64_t until_forgetting_;
  EventTime forgotten_before_;
  bool unsaved_ = false;
  Journal journal_;
};

}  // namespace tidegate
