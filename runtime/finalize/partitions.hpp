#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "base/time_text.hpp"
#include "connectors/output/disk.hpp"
#include "plan/partitioning.hpp"
#include "storage/history/view.hpp"

// The files of a table's partitions.
namespace tidegate {

inline constexpr const char* partition_data_file = "part-0.jsonl";

// A folder of Parquet has the file `_PARQUET`. Its partitions keep their lines in `_LINES`, from which the
// Parquet file is made when they are final, and again after late data or a backfill.
inline constexpr const char* parquet_folder_file = "_PARQUET";
inline constexpr const char* partition_lines_file = "_LINES";
inline constexpr const char* partition_parquet_file = "part-0.parquet";

/// A folder that is written in whole files has this one.
inline constexpr const char* table_record_file = "_TABLE";

/// A time that lies further than this before the rest of a table is taken for a placeholder, such as 1970 or
/// 1677.
inline constexpr Duration placeholder_time_distance = std::chrono::years{10};

/// The path of a file in a partition's folder.
std::string path_in_partition(const std::string& folder, EventTime start, const Partitioning& partition,
                              std::string_view file);

/// The start of the partition that holds this file of the folder. Nothing for any other file.
std::optional<EventTime> partition_of_file(const std::string& folder, const Partitioning& partition,
                                           std::string_view path);

/// The partitions that have a file.
std::set<EventTime> list_partitions(const Disk& disk, const std::string& folder,
                                    const Partitioning& partition);

/// Visits the whole lines from an offset on, each with its newline.
void for_each_line_of(const OutputFile& file, std::uint64_t from,
                      const std::function<void(std::string_view)>& visit);

/// Returns a file's contents, which are empty if the file is absent.
Bytes read_whole(Disk& disk, const std::string& path);

}  // namespace tidegate
