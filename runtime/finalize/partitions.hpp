#pragma once

#include <functional>
#include <set>
#include <string>

#include "base/time_text.hpp"
#include "connectors/output/disk.hpp"
#include "storage/history/view.hpp"

// A table's partitions are the hours or the days of UTC. Each is identified by its start.
namespace tidegate {

inline constexpr const char* partition_data_file = "part-0.jsonl";

// A folder of Parquet has the file `_PARQUET`. Its partitions keep their lines in `_LINES`, from which the
// Parquet file is made when they are final, and again after late data or a backfill.
inline constexpr const char* parquet_folder_file = "_PARQUET";
inline constexpr const char* partition_lines_file = "_LINES";
inline constexpr const char* partition_parquet_file = "part-0.parquet";

/// A time that lies further than this before the rest of a table is taken for a placeholder, such as 1970 or
/// 1677.
inline constexpr Duration placeholder_time_distance = std::chrono::years{10};

/// The infinities stay as they are.
inline EventTime partition_start(EventTime time, Duration length) {
  return window_start(time, length);
}

/// Returns a name such as `date=2026-01-01` for a day, or `date=2026-01-01/hour=10` for an hour.
std::string partition_name(EventTime start, Duration length);

/// The path of a file in a partition's folder.
std::string path_in_partition(const std::string& folder, EventTime start, Duration length, const char* file);

/// The partitions that have a folder. It lists the real file system, so it finds none on a simulated disk.
std::set<EventTime> list_partitions(const Disk& disk, const std::string& folder, Duration length);

/// Visits the whole lines from an offset on, each with its newline.
void for_each_line_of(const OutputFile& file, std::uint64_t from,
                      const std::function<void(std::string_view)>& visit);

/// Returns a file's contents, which are empty if the file is absent.
Bytes read_whole(Disk& disk, const std::string& path);

}  // namespace tidegate
