#pragma once

#include <map>
#include <vector>

#include "actors/source/record_reader.hpp"
#include "runtime/finalize/rule.hpp"

namespace tidegate {

/// Reads a source's records as notifications, each of one commit to a table. One thread uses it.
class Notifications {
 public:
  /// The references must outlive it. `settled` has, for each partition, the last record of earlier runs.
  Notifications(const SourcePlan& source, const FinalizePlan& table, std::vector<Position> settled);

  /// Passes over watermark records, and those that the source rejects and reports.
  void read(std::size_t partition, const Chunk& chunk, ArrivalTime date);
  std::vector<TableCommit> take_commits() { return std::exchange(commits_, {}); }
  /// What a watermark of the source counts as; no more than the records' commit times allow, and minus
  /// infinity if it is ahead of the clock.
  EventTime plausible_watermark(EventTime watermark, EventTime now) const;

 private:
  struct Reader {
    Reader(const SourcePlan& source, const FinalizePlan& table, std::size_t partition);

    RecordReader records;
    FieldId least, greatest, rows, operation, committed;
    ArrivalTime last_arrival;
  };

  EventTime time_in(std::string_view json) const;

  const SourcePlan& source_;
  const FinalizePlan& table_;
  TimeReader times_;
  std::vector<Position> settled_;
  std::map<std::size_t, Reader> readers_;
  std::vector<TableCommit> commits_;
  EventTime max_plausible_;  ///< The greatest time that a record of this run can be believed for.
  std::uint64_t ahead_ = 0;
};

}  // namespace tidegate
