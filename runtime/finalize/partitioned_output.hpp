#pragma once

#include <map>
#include <string>
#include <vector>

#include "actors/output/line_writer.hpp"
#include "runtime/finalize/line_times.hpp"
#include "runtime/finalize/partition_files.hpp"
#include "runtime/finalize/rule.hpp"

namespace tidegate {

/// An output that is a folder of partitions. The sink writes to it, and the node's thread uses it only
/// while no message is under way.
class PartitionedOutput final : public LineWriter {
 public:
  /// The references must outlive it.
  PartitionedOutput(const Plan& plan, const FinalizePlan& table, std::size_t output, Disk& disk,
                    bool durable);

  void write(std::string_view lines) override;

  /// Counts lines that an earlier run wrote after its last checkpoint towards the next commit.
  void adopt(const OutputFile& file, std::uint64_t from);
  /// What was written since the last call.
  Commit take_commit();
  PartitionFiles& files() { return files_; }

 private:
  /// Returns the line's partition, or minus infinity if it belongs in none.
  EventTime note(std::string_view line);
  void flush();

  Duration partition_;
  /// Recovery goes on from the last line of a published feature, so none may outlive an earlier one.
  bool keeps_order_;
  LineTimes times_;
  PartitionFiles files_;
  Commit commit_;
  std::map<EventTime, Bytes> unwritten_;
  EventTime last_partition_;
};

}  // namespace tidegate
