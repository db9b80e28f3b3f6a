#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "actors/output/line_writer.hpp"
#include "messages/admin_response.hpp"
#include "runtime/finalize/line_times.hpp"
#include "runtime/finalize/partition_files.hpp"
#include "runtime/finalize/rule.hpp"
#include "runtime/finalize/writer_file.hpp"

namespace tidegate {

/// An output that is a folder of partitions. The sink writes to it, and the node's thread uses it only
/// while no message is under way.
class PartitionedOutput final : public LineWriter {
 public:
  /// It only reads. The references must outlive it.
  PartitionedOutput(const Plan& plan, const FinalizePlan& table, std::size_t output, Disk& disk,
                    bool durable);

  /// Leaves out the lines that a backfill has written already, and repeats of deleted ones.
  void write(std::string_view lines) override;
  /// Says which lines earlier runs wrote.
  void set_written(WrittenPositions written) { written_ = std::move(written); }
  /// The run has come further than any before it, so what it writes from now on is new.
  void note_caught_up() {
    if (written_.positions.empty()) written_ = {};
  }

  /// Counts lines that an earlier run wrote after its last checkpoint towards the next commit.
  void add_recovered_lines(const OutputFile& file, std::uint64_t from);
  /// The greatest own time among a file's lines from an offset on.
  EventTime latest_in(const OutputFile& file, std::uint64_t from);

  /// From now on it takes only the lines whose own time is in the range.
  void start_backfill(TimeSpan range);
  /// The oldest time of such lines in each partition. A deleted partition counts with its last instant.
  std::set<EventTime> oldest_in_range();
  /// Removes such lines. Before a partition changes, `warn` gets it and a time that is after all that go.
  void erase_range(const std::function<void(EventTime partition, EventTime end)>& warn);
  /// Moves the tumbling windows that the first release filed by their end, and gives their lines their start.
  /// Returns the partitions that they are in now.
  std::set<EventTime> repartition_windows();

  /// The least own time among the lines that this run was given; infinite if there were none.
  EventTime oldest_line_time() const { return oldest_line_time_; }
  /// What was written since the last call.
  TableCommit take_commit();
  PartitionFiles& files() { return files_; }
  const PartitionFiles& files() const { return files_; }

 private:
  void add_to_commit(LineTimes::Place place);
  bool was_written(std::string_view line, const LineTimes::Place& place);
  bool was_backfilled(std::string_view line, EventTime partition);
  void flush();

  Disk& disk_;
  Duration partition_;
  bool has_column_;
  /// Recovery goes on from the last line of a published feature, so none may outlive an earlier one.
  bool keeps_order_;
  LineTimes times_;
  PartitionFiles files_;
  TableCommit commit_;
  TimeSpan range_{EventTime::min(), EventTime::max()};
  WrittenPositions written_;
  /// The sorted identities of the lines that a rewritten partition had when this run first came to it.
  std::map<EventTime, std::vector<std::uint64_t>> backfilled_;
  std::map<EventTime, Bytes> unwritten_;
  EventTime last_partition_;
  EventTime oldest_line_time_ = EventTime::max();
};

}  // namespace tidegate
