#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/retry.hpp"
#include "connectors/iceberg/schema.hpp"
#include "plan/finalize_plan.hpp"
#include "runtime/feed/environment.hpp"
#include "runtime/finalize/final_history.hpp"
#include "runtime/finalize/folder_coverage.hpp"
#include "runtime/land/table_batch.hpp"

namespace tidegate {

/// All that a table says of itself.
struct StoredTable {
  bool exists = true;        ///< Otherwise it has to be made before it can take a file.
  bool is_occupied = false;  ///< It has no writer's record, but files that tidegate's must not be mixed with.
  WriterRecord writer;
  WriterRecord backfill;
  iceberg::Schema schema;
  EventTime watermark;
  FinalHistory history;
  std::vector<TimeSpan> missing;  ///< As `FolderCoverage::missing_spans` gives them.
};

/// How a commit changes what is whole, in this order.
struct CoverageChange {
  bool starts_over = false;  ///< All earlier files go too.
  std::vector<TimeSpan> gaps;
  std::vector<TimeSpan> filled;
  TIDEGATE_FIELDS(starts_over, gaps, filled)
};

/// A row as its file will have it: a line, or what a RowWriter writes.
struct FileRow {
  EventTime time;
  EventTime own_time;
  std::string_view bytes;
};

struct StoredFileName {
  std::string path;
  EventTime partition;  ///< Minus infinity unless its place tells.
};

/// A table whose files are written whole: a folder, or an Iceberg table. A change starts with `load`, and
/// readers see none of it before `commit`. After a Failure it starts again with `load`. One thread uses it at
/// a time.
class TableStore {
 public:
  virtual ~TableStore() = default;

  /// It writes nothing. Throws an `iceberg::ConfigError` if the table does not fit the settings.
  virtual StoredTable load() = 0;
  /// For the table's writer, after `load`: finishes a commit that was interrupted. Returns whether there was
  /// one.
  virtual bool recover() { return false; }
  /// Makes a table that does not exist, which then has to be loaded. It is partitioned by the column with
  /// this id.
  virtual void create(const iceberg::Schema& /*schema*/, const ColumnType& /*partition_column*/) {}

  /// The files that may have rows with these own times.
  virtual std::vector<StoredFileName> files_with(TimeSpan own_times, const std::string& own_time_column) = 0;
  virtual std::string read(const std::string& path) = 0;
  /// Adds files with these rows. They take the place of the file `replaced`, unless that is empty.
  virtual void write(const ColumnType& columns, std::span<const FileRow> rows,
                     const StoredFileName& replaced) = 0;

  /// Keeps the rows that a repair has replaced where no reader looks. `read` gives them back from
  /// `path_aside`.
  virtual std::string path_aside(std::uint64_t replacement) const = 0;
  virtual void keep_aside(std::uint64_t replacement, std::string_view rows) = 0;

  /// Makes the table what `next` says. Returns the spans that it then lacks.
  virtual std::vector<TimeSpan> commit(const StoredTable& next, const CoverageChange& coverage) = 0;
};

/// The references must outlive the result. Requests are given up soon after `should_stop` is true.
std::unique_ptr<TableStore> open_folder_store(const FinalizePlan& plan, const Environment& environment,
                                              const StopRequested& should_stop);
std::unique_ptr<TableStore> open_iceberg_store(const FinalizePlan& plan, const Environment& environment,
                                               const StopRequested& should_stop);

/// The content of a Parquet file with these rows.
std::string parquet_file_of(const ColumnType& columns, const std::vector<const FileRow*>& rows);

}  // namespace tidegate
