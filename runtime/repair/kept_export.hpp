#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/struct_fields.hpp"
#include "base/time_span.hpp"
#include "messages/chunk.hpp"
#include "messages/record_batch.hpp"
#include "messages/rows.hpp"
#include "messages/snapshot.hpp"
#include "plan/topology.hpp"

// What a state keeps of the exports that were swapped in, so that a feature can be built from them again.
namespace tidegate {

/// The position of an export's first record. It is before every position of the log, so that a tie with a
/// later record is resolved as it would be in the log.
inline constexpr std::int64_t first_export_position = std::numeric_limits<std::int64_t>::min() / 2;

/// One record of an export. Its text is JSON, and the next three members are those of its `Frame`.
struct ExportRecord {
  std::string text;
  std::string envelope;
  ChangeKind change = ChangeKind::unstated;
  EventTime time;
  bool undelivered = false;  ///< Nothing showed that the log had delivered this record when the repair began.
  TIDEGATE_FIELDS(text, envelope, change, time, undelivered)
};

/// The settings of a feature that decided, at the swap, which of its rows the export replaced.
struct EntityRule {
  std::vector<std::string> key;
  bool aggregates = false;
  TIDEGATE_FIELDS(key, aggregates)

  static EntityRule of(const FeaturePlan& feature) { return {feature.key, !feature.aggregates.empty()}; }
  friend bool operator==(const EntityRule&, const EntityRule&) = default;
};

/// A row of the log that a row set skipped, because an export had already given it.
struct RepeatedRow {
  std::string row_set;
  std::uint64_t digest = 0;
  std::uint64_t partition = 0;
  std::int64_t position = 0;
  TIDEGATE_FIELDS(row_set, digest, partition, position)
};

/// An export that was swapped in, or is staged.
struct KeptExport {
  std::string files;  ///< The names of its files, for messages.
  bool partial = false;
  std::vector<EntityRule> rules;  ///< The distinct rules of the features that it was swapped into.
  /// For each partition, the position of the last log record that the export can replace.
  std::vector<std::int64_t> last_replaceable;
  /// The sorted indexes of its records that a later replay of the log replaced.
  std::vector<std::uint64_t> superseded;
  std::vector<RepeatedRow> repeated;
  TIDEGATE_FIELDS(files, partial, rules, last_replaceable, superseded, repeated)
  /// If it is set, the export replaces every row of that time, whatever `rules` say.
  std::optional<TimeSpan> span;
  TIDEGATE_ADDED_FIELDS(span)

  std::shared_ptr<const std::vector<ExportRecord>> records;  ///< Saved in a stream of their own.
};

/// The exports that one view of a slice was built from, oldest first.
struct SliceExports {
  std::vector<KeptExport> exports;
  /// The view may also contain an export that an earlier version of tidegate did not keep.
  bool has_unkept_export = false;
  TIDEGATE_FIELDS(exports, has_unkept_export)
};

/// The exports of the live view, and those of the standby view that a swap or a rollback replaced.
struct SavedExports {
  SliceExports live;
  SliceExports standby;
  TIDEGATE_FIELDS(live, standby)

  /// `slice` is the slice's index among its source's repairs. Returns nothing if an earlier version of
  /// tidegate wrote the state. The exports have no records until `read_records` is called. Both throw a
  /// Failure if the state is damaged.
  static std::optional<SavedExports> read(const SavedState& saved, const std::string& source,
                                          std::size_t slice);
  void read_records(const SavedState& saved, const std::string& source, std::size_t slice);
  StreamWrite write(const std::string& source, std::size_t slice) const;
  StreamWrite write_records(const std::string& source, std::size_t slice) const;
};

/// Whether a feature counts a row twice if it gets the row twice.
inline bool counts_repeats(const FeatureLayout& layout) {
  return layout.shape == HistoryShape::window || layout.shape == HistoryShape::multiset;
}

/// Returns a hash that is equal for rows that a feature cannot tell apart.
std::uint64_t row_digest(const RowView& row);

/// Receives an index among a source's row sets, and a row of that one.
using RowSetVisitor = std::function<void(std::size_t, const RowView&)>;

/// Visits the rows that a chunk gives the source's row sets, and treats none as late. Returns the number of
/// rejected records. The source must have no `slices`.
std::size_t for_each_row(const Topology& topology, std::size_t source, const Chunk& chunk,
                         const RowSetVisitor& visit);

/// The same records again, to be decoded for another topology.
Chunk chunk_of(const RecordBatch& records);

/// Visits an export's records in chunks, with positions from `first_export_position` on.
void for_each_chunk(const std::vector<ExportRecord>& records, const std::function<void(const Chunk&)>& visit);
/// The index of the record that a row of such a chunk came from.
inline std::size_t export_record_index(const RowView& row) {
  return static_cast<std::size_t>(row.stamp.position.value - first_export_position);
}

}  // namespace tidegate
