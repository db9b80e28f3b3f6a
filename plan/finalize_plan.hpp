#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/iceberg_address.hpp"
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

/// A `[finalize.NAME]` table. Its commits are the checkpoints of an `output`, the notifications of a
/// `source`, or else the snapshots of its `iceberg` table.
struct FinalizePlan {
  std::string name;
  FinalizeRules rules;
  Duration partition{0};  ///< An hour or a day. Zero leaves it to an Iceberg table's partition spec.
  /// If it is empty, a line's `time` is used, or the column that the Iceberg table is partitioned by.
  std::string column;
  std::string folder;  ///< Holds the partitions and their markers. Empty for none.
  std::string late;    ///< The file for reports of late data. Empty for none.

  std::optional<std::size_t> output;  ///< Its destination is `folder`.

  bool is_parquet = false;  ///< That output's partitions are Parquet files.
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

  bool reads_snapshots() const { return !output && !source; }
};

/// Gives each table that has a folder or a report file new ones under `root`, as `--out` does, and sends
/// the partitioned outputs there. With an empty root the paths are relative.
void redirect_finalized(Plan& plan, const std::string& root);

/// Sets the format of an output's finalized folder. Returns false if it has none.
bool set_folder_format(Plan& plan, std::size_t output, bool is_parquet);

/// Removes each table's Iceberg address, and the tables that have no folder either.
void detach_catalogs(Plan& plan);

/// The setting that holds an output's destination, for those that can be partitioned.
std::string& destination_of(Plan& plan, std::size_t output);

/// The sources whose records become an output's lines.
std::vector<std::size_t> sources_behind(const Plan& plan, std::size_t output);

/// An output's feature if that is a published `tumble`, or null.
const FeaturePlan* tumble_of(const Plan& plan, std::size_t output);

/// Whether the output has a `[finalize]` table, and so is a folder and not a file.
bool is_partitioned(const Plan& plan, std::size_t output);

/// Adds the warnings of `check` about settings that would make a table final too early, or never.
void warn_of_finalized(const Plan& plan, std::vector<std::string>& warnings);

}  // namespace tidegate
