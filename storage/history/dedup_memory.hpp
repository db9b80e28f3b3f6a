#pragma once

#include <string>

#include "storage/checkpoint/state_journal.hpp"
#include "storage/history/erased_values.hpp"
#include "storage/history/time_sets.hpp"

namespace tidegate {

/// The ids in one partition, for `dedup`. It forgets them at points that depend on the log alone, so that a
/// restart changes nothing.
class DedupMemory {
 public:
  enum class Repeat : std::uint8_t {
    none,
    other_time,  ///< The id came before, within reach of this time.
    same_time,   ///< The record was sent again.
  };

  /// Ids that are up to `reach` apart in time repeat each other.
  DedupMemory(std::string stream, Duration reach, bool durable);

  /// Remembers the id, and tells whether it came before. No record before `oldest_needed` has to be told.
  Repeat add(std::string_view id, EventTime time, EventTime oldest_needed);

  /// Whether a record with this id and time would be one that was sent again.
  bool has(std::string_view id, EventTime time) const { return ids_.has_between(id, time, time); }
  void erase(const ErasedValues& erased);

  /// The next checkpoint drops whatever its stream holds.
  void start_anew() { journal_.invalidate(); }
  void save(Snapshot& snapshot);
  void restore(const SavedState& saved);

 private:
  void pack_id(std::string_view id, EventTime time);
  void pack_counters();

  Duration reach_;
  bool durable_;
  TimeSets ids_;
  std::uint64_t until_forgetting_;
  EventTime forgotten_before_;
  bool unsaved_ = false;
  StateJournal journal_;
};

}  // namespace tidegate
