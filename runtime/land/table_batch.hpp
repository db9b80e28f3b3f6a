#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "messages/table_rows.hpp"
#include "runtime/finalize/writer_file.hpp"
#include "runtime/land/covered_rows.hpp"

namespace tidegate {

/// What a run may do with a table. It is settled at the first start, and kept in the state.
struct TableClaim {
  std::uint64_t writer_id = 0;
  /// The writer whose table it starts anew, which is zero for a folder that has other files.
  std::optional<std::uint64_t> replaces;
  /// Set if it only writes the rows of these own times again, in another writer's table.
  std::optional<TimeSpan> backfill;
  TIDEGATE_FIELDS(writer_id, replaces, backfill)
};

/// What goes to a table in one commit. It is in a checkpoint before it goes there.
struct TableBatch {
  /// The batches that bring more than a watermark are numbered from 1. The others have zero.
  std::uint64_t serial = 0;
  std::uint64_t previous = 0;  ///< The last serial before it.
  EventTime written_until;     ///< The rows of earlier batches are all before this time.
  CoveredRows covered;
  EventTime watermark;
  EventTime whole_from;  ///< Rows before this time may have gone elsewhere, or were lost.
  std::vector<TimeSpan> forced;
  std::optional<RowReplacement> replacement;  ///< The batch then has only the export's rows.
  std::optional<EventTime> input_end;         ///< Set in the last batch of a backfill.
  std::string stated_types;                   ///< As `ColumnType::tree_json` gives them.
  TIDEGATE_FIELDS(serial, previous, written_until, covered, watermark, whole_from, forced, replacement,
                  input_end, stated_types)

  std::vector<Bytes> blocks;  ///< Of table rows. They are saved apart, as they come.
  std::size_t bytes = 0;
};

/// What a table keeps of the run that writes it, or of one that backfills it.
struct WriterRecord {
  std::uint64_t id = 0;
  WriterFile::Kind kind = WriterFile::Kind::node;
  std::uint64_t serial = 0;
  CoveredRows covered;
  std::vector<std::uint64_t> replacements;  ///< The ids of the latest replaced spans that are in force.
  // The remaining members are set only by a backfill.
  std::vector<TimeSpan> reopened;  ///< The partitions beyond its range from which it has removed rows.
  EventTime oldest_removed = EventTime::max();
  EventTime oldest_written = EventTime::max();
  TIDEGATE_FIELDS(id, kind, serial, covered, replacements, reopened, oldest_removed, oldest_written)
};

}  // namespace tidegate
