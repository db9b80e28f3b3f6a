#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/struct_fields.hpp"
#include "messages/chunk.hpp"
#include "messages/rows.hpp"
#include "messages/snapshot.hpp"
#include "plan/topology.hpp"

// What a state keeps of the exports that were swapped in, so that a feature can be built from them again.
namespace tidegate {

/// An export's records count as logged before all others, so that a tie with a later record ends as it
/// would in the log.
inline constexpr std::int64_t first_export_position = std::numeric_limits<std::int64_t>::min() / 2;

/// The members are those of the record's `Frame`.
struct ExportRecord {
  std::string text;
  std::string envelope;
  ChangeKind change = ChangeKind::unstated;
  EventTime time;
  bool undelivered = false;  ///< The log had not been seen to hold it when the repair began.
  TIDEGATE_FIELDS(text, envelope, change, time, undelivered)
};

/// The settings of a feature by which an export told which of its rows to replace.
struct EntityRule {
  std::vector<std::string> key;
  bool aggregates = false;
  TIDEGATE_FIELDS(key, aggregates)

  static EntityRule of(const FeaturePlan& feature) { return {feature.key, !feature.aggregates.empty()}; }
  friend bool operator==(const EntityRule&, const EntityRule&) = default;
};

/// A row of the log that a feature passed over, since an export had already given it.
struct RepeatedRow {
  std::string feature;
  std::uint64_t digest = 0;
  std::uint64_t partition = 0;
  std::int64_t position = 0;
  TIDEGATE_FIELDS(feature, digest, partition, position)
};

struct KeptExport {
  std::string files;  ///< For messages.
  bool partial = false;
  std::vector<EntityRule> rules;  ///< Of the features that it was swapped into.
  /// For each partition, the last position of the records that it can replace.
  std::vector<std::int64_t> last_replaceable;
  std::vector<std::uint64_t> superseded;  ///< In order, the records that a later replay of the log replaced.
  std::vector<RepeatedRow> repeated;
  TIDEGATE_FIELDS(files, partial, rules, last_replaceable, superseded, repeated)

  std::shared_ptr<const std::vector<ExportRecord>> records;  ///< Saved in a stream of their own.
};

/// The exports that one view of a slice rests on, oldest first.
struct SliceExports {
  std::vector<KeptExport> exports;
  bool has_unkept_export =
      false;  ///< It may also rest on one that an earlier version of tidegate did not keep.
  TIDEGATE_FIELDS(exports, has_unkept_export)
};

/// Those of the live view, and of the one that a rollback would bring back or has put aside.
struct SavedExports {
  SliceExports live;
  SliceExports standby;
  TIDEGATE_FIELDS(live, standby)

  /// `slice` is its place among the source's repairs. Nothing if an earlier version wrote the state. The
  /// exports have no records yet. This and the next throw a Failure if the state is damaged.
  static std::optional<SavedExports> read(const SavedState& saved, const std::string& source,
                                          std::size_t slice);
  void read_records(const SavedState& saved, const std::string& source, std::size_t slice);
  StreamWrite write(const std::string& source, std::size_t slice) const;
  StreamWrite write_records(const std::string& source, std::size_t slice) const;
};

/// Whether a row that comes twice counts twice.
inline bool counts_repeats(const FeatureLayout& layout) {
  return layout.shape == HistoryShape::window || layout.shape == HistoryShape::multiset;
}

/// Equal for rows that a feature cannot tell apart.
std::uint64_t row_digest(const RowView& row);

/// Takes a place in `features`, and a row of that feature.
using FeatureRowVisitor = std::function<void(std::size_t, const RowView&)>;

/// Makes rows for these features of the source, none of them late. Returns how many records are rejected.
/// The source must have no `slices`.
std::size_t for_each_row(const Topology& topology, std::size_t source, std::span<const std::size_t> features,
                         const Chunk& chunk, const FeatureRowVisitor& visit);

/// Visits the records a chunk at a time. `record_of` tells a row's record from its position.
void for_each_chunk(const std::vector<ExportRecord>& records, const std::function<void(const Chunk&)>& visit);
inline std::size_t export_record_index(const RowView& row) {
  return static_cast<std::size_t>(row.stamp.position.value - first_export_position);
}

}  // namespace tidegate
