#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/time.hpp"
#include "messages/snapshot.hpp"
#include "storage/checkpoint/state_journal.hpp"

namespace tidegate {

/// What the order of its log says of a record. The records that are made from it get the same.
struct Placement {
  EventTime visible;
  EventTime greatest;    ///< The greatest time before it, by which a trigger is expired.
  EventTime late_until;  ///< The late rows up to it are visible by then.
  bool is_late = false;
  bool is_row = true;  ///< Otherwise a `dedup` has found that it was sent again.
  bool is_new = true;  ///< Otherwise outputs have had it, and it only rebuilds features.
};

/// When each held trigger of one partition was read.
using ReadTimes = absl::btree_map<Position, ArrivalTime>;

/// The records of one partition of a derived source whose triggers have not been decided yet.
class PendingRecords {
 public:
  PendingRecords(std::string stream, bool durable) : journal_(std::move(stream)), durable_(durable) {}

  bool empty() const { return records_.empty(); }
  void add(Position position, std::string_view slice, Placement placement, ArrivalTime read_at);
  /// Nothing if there is no such record.
  std::optional<Placement> take(Position position);
  void start_timeout(Position position);

  /// The last position, up to `limit`, with no record at or before it.
  Position clear_through(Position limit) const;
  /// The same for the late records alone.
  Position clear_of_late_through(Position limit) const;
  /// The `Placement::greatest` of the first record. This and the next four are infinite without records.
  EventTime greatest_before() const;
  EventTime least_visible() const { return visible_.least(); }
  EventTime least_visible(std::string_view slice) const;
  ArrivalTime first_read() const { return reads_.least(); }
  /// Among those whose timeouts have not started.
  ArrivalTime first_untimed_read() const { return untimed_reads_.least(); }
  /// The slices that have gained or lost a record since the last call.
  std::set<std::string_view> take_changed_slices() { return std::exchange(changed_slices_, {}); }

  /// No more records will be added up to this position.
  void close_through(Position position);
  void save(Snapshot& snapshot);
  /// Keeps the records whose triggers are `held`. The others count as new if a rebuild adds them again.
  void restore(const SavedState& saved, const ReadTimes& held);

 private:
  /// A multiset of times, many of which may be equal.
  template <class Time>
  class Times {
   public:
    Time least() const { return counts_.empty() ? Time::max() : counts_.begin()->first; }
    void add(Time time) { ++counts_.try_emplace(counts_.end(), time, 0)->second; }
    void remove(Time time) {
      if (const auto found = counts_.find(time); --found->second == 0) counts_.erase(found);
    }

   private:
    absl::btree_map<Time, std::size_t> counts_;
  };
  using Slices = std::map<std::string, Times<EventTime>, std::less<>>;

  struct Record {
    Placement placement;
    ArrivalTime read_at;
    Slices::value_type* slice = nullptr;  ///< Null in a source without slices.
    bool is_timed = false;
    bool is_saved = false;
  };

  void pack_record(Position position, Record& record);

  absl::btree_map<Position, Record> records_;
  absl::btree_set<Position> late_;
  /// The new records that were pending when a rebuild began, and that it has not reached yet.
  absl::btree_set<Position> owed_;
  Times<EventTime> visible_;
  Slices slices_;
  std::set<std::string_view> changed_slices_;
  Times<ArrivalTime> reads_;
  Times<ArrivalTime> untimed_reads_;
  StateJournal journal_;
  std::vector<Position> unsaved_;
  bool durable_;
};

}  // namespace tidegate
