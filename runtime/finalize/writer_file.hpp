#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "connectors/output/disk.hpp"

namespace tidegate {

/// Which lines a folder has been given, so that a state from a backup can tell a repeat from late data.
struct WrittenPositions {
  EventTime before;  ///< Lines from this time on may have been held back.
  /// By source and partition, the last record that was read. Without any, only the time counts.
  std::map<std::string, std::vector<Position>> positions;

  bool includes(const std::string& source, std::size_t partition, Position position) const;
  bool is_behind(const WrittenPositions& other) const;
};

/// A folder's `_WRITER` file: who has written its lines.
struct WriterFile {
  /// The numbers are stored.
  enum class Kind : std::uint8_t {
    replay = 0,   ///< Only replays without state, whose lines another such replay may replace.
    bounded = 1,  ///< A writer that will not go past the watermark.
    node = 2,     ///< A writer that may go on, and so alone moves the watermark.
  };

  Kind kind = Kind::node;
  std::uint64_t id = 0;  ///< Its state has the same. It is zero for a folder of the first release.
  WrittenPositions written;
  /// Of the lines that backfills have removed and not yet written again, the oldest time in each partition.
  std::set<EventTime> erased;

  /// Empty if the folder has no such file. Throws a Failure if that is damaged.
  static std::optional<WriterFile> read(Disk& disk, const std::string& folder);
  void write(Disk& disk, const std::string& folder) const;
};

}  // namespace tidegate
