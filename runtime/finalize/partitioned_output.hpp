#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "actors/output/record_writer.hpp"
#include "messages/admin_response.hpp"
#include "runtime/finalize/line_times.hpp"
#include "runtime/finalize/partition_files.hpp"
#include "runtime/finalize/rule.hpp"
#include "runtime/finalize/window_identity.hpp"
#include "runtime/finalize/writer_file.hpp"

namespace tidegate {

/// An output that sorts its lines into a folder of partitions. The sink actor writes to it, and the driving
/// thread uses it only while the gate is drained. A line's *own time* is its `time` member, or the start of
/// its tumbling window. The table's `column` may put the line in the partition of another time.
class PartitionedOutput final : public LineWriter {
 public:
  /// Writes nothing. The references must outlive this object.
  PartitionedOutput(const Plan& plan, const FinalizePlan& table, std::size_t output, Disk& disk,
                    bool durable);

  /// Skips the lines that a backfill has already written, and repeats of lines whose partition was deleted.
  void take(const SharedOutput& records) override;
  /// The same for lines that a state has kept without their labels.
  void write(std::string_view lines) override;
  /// Says which lines earlier runs wrote.
  void set_written(WrittenPositions written) { written_ = std::move(written); }
  /// Says that this run has come further than any earlier one, so the lines that it writes from now on are
  /// new.
  void note_caught_up() {
    if (written_.positions.empty()) written_ = {};
  }

  /// Counts lines that an earlier run wrote after its last checkpoint towards the next commit.
  void add_recovered_lines(const OutputFile& file, std::uint64_t from);
  /// The greatest own time among a file's lines from an offset on.
  EventTime latest_in(const OutputFile& file, std::uint64_t from);

  /// From now on, `write` takes only the lines whose own time is in the range.
  void start_backfill(TimeSpan range);
  /// For each partition, the oldest own time among its lines in the backfill's range. A deleted partition
  /// counts with its last instant.
  std::set<EventTime> oldest_in_range();
  /// Removes the lines in the backfill's range. Before a partition changes, `warn` is called with it and with
  /// a time that is after all the lines that it will lose.
  void erase_range(const std::function<void(EventTime partition, EventTime end)>& warn);
  /// Migrates a folder of the first release, which partitioned tumbling windows by their end: it moves each
  /// line to the partition of the window's start, and adds `window_start` to it. Returns the partitions that
  /// now have lines.
  std::set<EventTime> repartition_windows();

  /// The least own time among the lines that this run was given; infinite if there were none.
  EventTime oldest_line_time() const { return oldest_line_time_; }
  /// Rewrites the partitions for the windows that a repair has published again since the last call, and
  /// returns them. Doing so twice changes nothing.
  std::vector<EventTime> apply_revisions();

  /// Describes the lines written since the last call, as one commit.
  TableCommit take_commit();
  PartitionFiles& files() { return files_; }
  const PartitionFiles& files() const { return files_; }

 private:
  void add_to_commit(LineTimes::Place place);
  /// `line` has its newline.
  void add(std::string_view line, LineTimes::Place place);
  bool was_written(const LineTimes::Place& place) const;
  bool was_backfilled(std::string_view line, EventTime partition);
  void flush();

  Disk& disk_;
  Partitioning partition_;
  bool has_column_;
  /// Recovery resumes from the last line of a published feature, so no line may survive a crash that an
  /// earlier line does not.
  bool keeps_order_;
  LineTimes times_;
  PartitionFiles files_;
  TableCommit commit_;
  TimeSpan range_{EventTime::min(), EventTime::max()};
  WrittenPositions written_;
  /// The sorted identities of the lines that a rewritten partition had when this run first came to it.
  std::map<EventTime, std::vector<std::uint64_t>> backfilled_;
  std::map<EventTime, Bytes> unwritten_;
  /// By partition and window: its new line, which is empty if the window is gone.
  std::map<EventTime, std::map<std::string, std::string>> revisions_;
  WindowIdentity windows_;
  EventTime last_partition_;
  EventTime oldest_line_time_ = EventTime::max();
};

}  // namespace tidegate
