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

/// Which lines have been written to a folder, so that a node that starts from a backup can tell a repeat from
/// late data.
struct WrittenPositions {
  EventTime before;  ///< Lines from this time on may have been held back.
  /// The last record that was read, by source and partition. If this is empty, only `before` counts.
  std::map<std::string, std::vector<Position>> positions;

  bool includes(const std::string& source, std::size_t partition, Position position) const;
  bool is_behind(const WrittenPositions& other) const;
};

/// The contents of a folder's `_WRITER` file, which says who wrote the folder's lines and how far.
struct WriterFile {
  /// The numbers are stored.
  enum class Kind : std::uint8_t {
    replay = 0,   ///< Only replays without state wrote here, and another such replay may replace their lines.
    bounded = 1,  ///< A writer that will not go past the watermark.
    node = 2,     ///< A writer that may resume. No other run may move the watermark.
  };

  Kind kind = Kind::node;
  /// The writer's state has the same id. It is zero for a folder of the first release.
  std::uint64_t id = 0;
  WrittenPositions written;
  /// For each partition, the oldest time among the lines that backfills have removed and not yet written
  /// again.
  std::set<EventTime> erased;

  /// Returns nothing if the folder has no such file. Throws a Failure if the file is damaged.
  static std::optional<WriterFile> read(Disk& disk, const std::string& folder);
  void write(Disk& disk, const std::string& folder) const;
};

}  // namespace tidegate
