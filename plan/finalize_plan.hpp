#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/iceberg_address.hpp"
#include "plan/partitioning.hpp"
#include "plan/plan.hpp"

namespace tidegate {

enum class Strategy : std::uint8_t { watermark, statistics };

/// How commits become a finalization watermark.
struct FinalizeRules {
  Strategy strategy = Strategy::watermark;
  std::size_t commits = 5;
  Duration margin{0};
  std::optional<Duration> max_ahead;
  std::vector<std::string> slices;  ///< Key texts. If there are any, only these count.

  /// The greatest watermark that a record or a commit written at `written` may justify.
  EventTime limit_for(EventTime written) const { return written + max_ahead.value_or(Duration{0}); }
  /// Limits a time to `limit_for(written)`. Returns nothing if it is so far after `written` that it must be
  /// wrong.
  std::optional<EventTime> plausible_time(EventTime time, EventTime written) const;
};

/// A `[finalize.NAME]` table. Its commits are tidegate's own, of an `output` or of a source that it lands,
/// the notifications of a `source`, or else the snapshots of its `iceberg` table.
struct FinalizePlan {
  std::string name;
  FinalizeRules rules;
  Partitioning partition;
  /// If it is empty, a line's `time` is used, or the column that the Iceberg table is partitioned by.
  std::string column;
  std::string folder;  ///< Holds the partitions and their markers. Empty for none.
  std::string late;    ///< The file for reports of late data. Empty for none.

  std::optional<std::size_t> output;  ///< Its destination is `folder`.

  std::optional<std::size_t> land;  ///< The source whose records are the table's rows.
  bool is_parquet = false;          ///< The files that tidegate writes are Parquet.
  /// The longest that a row waits for its file, in a table that is written in whole files.
  Duration commit_every = std::chrono::minutes{1};
  std::optional<std::size_t> source;
  std::string min_time = "min_time";
  std::string max_time = "max_time";

  std::optional<iceberg::TableAddress> iceberg;
  iceberg::S3Settings s3;
  Duration poll = std::chrono::seconds{1};
  std::optional<Duration> time_unit;  ///< The unit of a `long` time column.
  std::string slice;                  ///< The column that names a row's slice.
  /// The key of the writer's watermark in a snapshot's summary.
  std::string watermark_key = "tidegate.watermark";
  bool empty_is_heartbeat = false;

  bool is_written() const { return output || land; }
  bool reads_snapshots() const { return !is_written() && !source; }
  bool is_in_s3() const { return folder.starts_with("s3://"); }
  /// Whether it is written in whole files that never grow, as all but an output's local folder are.
  bool has_whole_files() const { return land || (output && (iceberg || is_in_s3())); }
  /// Where its rows go, in the form of an output's path.
  std::string destination() const { return folder.empty() && iceberg ? "iceberg:" + iceberg->name : folder; }
};

/// Gives each table that has a folder or a report file new ones under `root`, as `--out` does, and sends
/// the partitioned outputs there. With an empty root the paths are relative.
void redirect_finalized(Plan& plan, const std::string& root);

/// Removes the Iceberg tables that tidegate writes. Decisions that went to one go to standard output,
/// and other outputs nowhere.
void detach_written_catalogs(Plan& plan);

/// As `detach_written_catalogs`. Each other table loses its Iceberg address, and is removed if it has no
/// folder.
void detach_catalogs(Plan& plan);

/// The setting that holds an output's destination, for those that can be partitioned.
std::string& destination_of(Plan& plan, std::size_t output);

/// The sources whose records become an output's lines.
std::vector<std::size_t> sources_behind(const Plan& plan, std::size_t output);

/// The same for a table that tidegate writes.
std::vector<std::size_t> sources_behind(const Plan& plan, const FinalizePlan& table);

/// The number under which the sink actor gets the rows that a table lands. These follow all other outputs.
std::size_t landed_output(const Plan& plan, std::size_t table);

/// Whether a feature or a trigger reads the source. One that is only landed needs no memory of its keys.
bool has_readers(const Plan& plan, std::size_t source);

/// Whether rows are written to an Iceberg table.
bool writes_catalog(const Plan& plan);

/// An output's feature if that is a published `tumble`, or null.
const FeaturePlan* tumble_of(const Plan& plan, std::size_t output);

/// Whether the output has a `[finalize]` table, and so is a folder and not a file.
bool is_partitioned(const Plan& plan, std::size_t output);

}  // namespace tidegate
