#pragma once

#include <cstdint>
#include <map>

#include "connectors/output/disk.hpp"
#include "plan/finalize_plan.hpp"

namespace tidegate {

/// Makes the Parquet files of a finalized folder from its partitions' lines. One thread may use it at a time,
/// beside the one that adds lines.
class ParquetPartitions {
 public:
  /// The table's output must have a FlatTable. The references must outlive this object.
  ParquetPartitions(const Plan& plan, const FinalizePlan& table, Disk& disk)
      : plan_(plan), table_(table), disk_(disk) {}

  /// Replaces the partition's file at once, unless it is known to have all the lines.
  void write(EventTime partition);

 private:
  const Plan& plan_;
  const FinalizePlan& table_;
  Disk& disk_;
  /// The size of the lines that this run has made each file from.
  std::map<EventTime, std::uint64_t> written_;
};

}  // namespace tidegate
