#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/partition_reader.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// Where a partition resumes after a restart.
struct ResumePoint {
  std::string cursor;   ///< From `PartitionReader::cursor`.
  bool rewind = false;  ///< Start at the earliest record that is still there, under the same position.
  /// The greatest position that any output has named. A pipe's records are numbered on from it.
  Position reported;
};

struct ReadOptions {
  bool follow = false;   ///< The end of a file is not the end of its partition.
  bool durable = false;  ///< State is kept, so input that went missing is a Failure, not a warning.
  std::size_t record_bytes = Limits{}.record_bytes;  ///< A longer record is rejected without being held.
  std::vector<ResumePoint> resume;                   ///< For the partitions of an earlier run, by number.
  KafkaPlan kafka;
  bool skip_gaps = false;  ///< Go on although a topic has lost the records that follow its cursors.
  /// A rebuild goes on although a topic has lost its start since the last run.
  bool accepts_lost_start = false;
  /// In a cluster, `discover` gives null for the partitions that other tasks read.
  std::function<bool(std::size_t partition)> owns = [](std::size_t /*partition*/) { return true; };
  /// The only fields that are used, if that is known. A format with columns then reads no others.
  std::optional<std::vector<std::string>> fields;
  /// About the most memory for what is fetched ahead, in all partitions together.
  std::uint64_t queue_bytes = std::uint64_t{48} << 20U;
};

/// Finds a source's partitions and opens a reader for each. One thread uses it, and it must outlive its
/// readers.
class SourceReader {
 public:
  virtual ~SourceReader() = default;

  /// The partitions that no earlier call returned, in the order of their numbers. Resumed ones come first.
  /// Throws a Failure if the first call finds none, or an input no longer fits its cursor.
  virtual std::vector<std::unique_ptr<PartitionReader>> discover() = 0;

  /// A descriptor that polls readable when a partition may have grown or appeared, or -1.
  virtual int descriptor() const { return -1; }
  /// Takes the events that made `descriptor` readable. Returns whether `discover` may find more.
  virtual bool drain_events() { return false; }
};

/// Starts the cursor of a partition whose records a program pushes into the library. Its last position
/// follows.
inline constexpr std::string_view pushed_cursor_prefix = "pushed through position ";

/// Whether rewinding this cursor would reach the partition's very first record.
bool can_rewind_fully(const std::string& cursor);
/// Describes for the user which input a cursor points into, and how far.
std::string describe_cursor(const std::string& cursor);

}  // namespace tidegate
