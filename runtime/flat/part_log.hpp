#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/output/disk.hpp"

// A flat row does not say which record it decided, so with state a flat output is written in parts, one for
// each checkpoint, and a log says what each holds. See docs/architecture.md.
namespace tidegate {

/// Consecutive positions.
struct PositionRun {
  std::int64_t first = 0;
  std::int64_t end = 0;
};
/// The name of a trigger, and a partition of its source.
using TriggerPartition = std::pair<std::string, std::size_t>;

std::vector<PositionRun> runs_of(std::vector<std::int64_t> positions);

/// A line of the log. It is written before the part's checkpoint is committed.
struct PartEntry {
  /// Nothing if it is no such line.
  static std::optional<PartEntry> parse(std::string_view line);
  /// With its line end.
  std::string line() const;

  std::uint64_t number = 0;
  std::uint64_t begin = 0;  ///< With `end`, its bytes in a CSV file.
  std::uint64_t end = 0;
  std::map<TriggerPartition, std::vector<PositionRun>> decided;
  std::uint64_t offset = 0;  ///< Where its line is in the log.
};

/// The files of one output. Its log, and the part that is not published yet, are in a hidden folder beside
/// it, since some readers take every file in a folder for data.
struct PartPaths {
  std::string work_folder() const;
  std::string log() const { return work_folder() + "/log"; }
  std::string pending(std::uint64_t number) const;
  std::string part(std::uint64_t number) const;
  /// The names in the output's folder that are not hidden, each with its number if it is a part's.
  std::map<std::string, std::optional<std::uint64_t>> list_folder() const;

  std::string output;
};

/// What a checkpoint knows of one output.
struct PartMark {
  std::string path;
  bool is_csv = false;
  std::uint64_t number = 0;  ///< Of its last part.
  std::uint64_t offset = 0;  ///< Of that part's line in the log.
  std::uint64_t end = 0;     ///< Of that part in a CSV file.
  bool was_pending = false;  ///< That part was to be published after this checkpoint.
};

/// What the log holds from a mark on.
struct PartLog {
  /// The writer is empty if there is no log. Throws a Failure if it is damaged.
  static PartLog read(Disk& disk, const PartPaths& paths, const PartMark& from);

  std::string writer;
  std::vector<PartEntry> entries;
  std::uint64_t size = 0;  ///< Of its whole lines.
};

}  // namespace tidegate
