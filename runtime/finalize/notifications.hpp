#pragma once

#include <map>
#include <vector>

#include "actors/source/record_scanner.hpp"
#include "runtime/finalize/rule.hpp"

namespace tidegate {

/// Reads a source's records as notifications, each of which describes one commit to an outside table. Only
/// one thread may use it.
class Notifications {
 public:
  /// The references must outlive this object. `settled` has, for each partition, the last record that earlier
  /// runs read.
  Notifications(const SourcePlan& source, const FinalizePlan& table, std::vector<Position> settled);

  /// Adds a commit for each record that adds rows. It skips the records that the source rejects, since the
  /// source reports those.
  void read(std::size_t partition, const Chunk& chunk, ArrivalTime date);
  std::vector<TableCommit> take_commits() { return std::exchange(commits_, {}); }
  /// Limits a watermark of the source to what the records' commit times allow. Returns minus infinity if it
  /// is too far ahead of `now`.
  EventTime plausible_watermark(EventTime watermark, EventTime now) const;

 private:
  struct Reader {
    Reader(const SourcePlan& source, const FinalizePlan& table);

    RecordScanner records;
    FieldId least, greatest, rows, operation, committed;
  };

  EventTime time_in(const Value& value) const;

  const SourcePlan& source_;
  const FinalizePlan& table_;
  TimeReader times_;
  std::vector<Position> settled_;
  std::map<std::size_t, Reader> readers_;
  std::vector<TableCommit> commits_;
  EventTime max_plausible_;  ///< The greatest watermark that this run's records support.
  std::uint64_t ahead_ = 0;
};

}  // namespace tidegate
