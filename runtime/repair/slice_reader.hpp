#pragma once

#include <functional>
#include <memory>

#include "actors/source/log_rules.hpp"
#include "actors/source/row_tap.hpp"
#include "actors/source/source_schema.hpp"
#include "actors/source/trigger_dedup.hpp"
#include "base/time_span.hpp"
#include "connectors/partition_reader.hpp"
#include "runtime/repair/report.hpp"
#include "runtime/repair/scope.hpp"

namespace tidegate {

/// Reads one slice's rows from one partition of the log, or from one file of an export. It applies the same
/// rules as the live reading. Only one thread may use it.
class SliceReader {
 public:
  /// What to read of a partition.
  struct PartitionRange {
    std::size_t partition = 0;
    SliceLogPosition after;  ///< Where the reader starts.
    /// Records before this position make no rows. They only advance the watermark and the memory of earlier
    /// records.
    std::int64_t first = 0;
    std::int64_t last = 0;
  };
  /// Receives a row set's index in the scope, one of its rows and, for an export, the record's text.
  using RowCallback = std::function<void(std::size_t, const RowView&, std::string_view)>;

  /// Without a range, it reads a file of an export to its end, for the records of the `wanted` times. The
  /// scope must outlive this object.
  SliceReader(const RepairScope& scope, std::unique_ptr<PartitionReader> reader,
              std::optional<PartitionRange> range, ArrivalTime date, TimeSpan wanted = TimeSpan::all());

  /// Reads one chunk. Returns false if none was available yet. Rows of the log pass through `filter`, unless
  /// that is null.
  bool read(std::size_t bytes, ReplayCounts& counts, RowFilter* filter, const RowCallback& take);
  bool done() const { return reader_->ended() || (range_ && reached_.position >= range_->last); }
  const std::optional<PartitionRange>& range() const { return range_; }
  /// The time of the first usable record, of any slice; infinite if there was none.
  EventTime first_time() const { return first_time_; }
  EventTime watermark() const { return reached_.watermark; }
  /// Returns the slice's records from an export's file. Call it when `done` is true.
  std::vector<ExportRecord> take_exported() { return std::move(exported_); }

 private:
  struct Trigger {
    const TriggerMaker& maker;
    std::unique_ptr<TriggerDedup> dedup;  ///< Null unless it keeps resent records out of the features.
    bool matches = false;                 ///< Whether the current record is such a trigger.
  };

  /// Returns nothing if the record makes rows. Otherwise it returns why the record is rejected, or an empty
  /// string for a repeat.
  std::optional<std::string_view> apply_rules(SourceBatch& batch, std::size_t row);
  /// Adds a record that makes rows to `rows`. Returns why the record is rejected, or an empty string if it is
  /// not.
  std::string_view accept(SourceBatch& batch, std::size_t row, Selection& rows, ReplayCounts& counts);

  const RepairScope& scope_;
  std::unique_ptr<PartitionReader> reader_;
  std::optional<PartitionRange> range_;
  ArrivalTime date_;
  TimeSpan wanted_;
  EventTime first_time_ = EventTime::max();
  SourcePlan source_;
  SourceSchema schema_;
  RecordDecoder decoder_;
  LogRules rules_;
  std::string fault_;
  Bytes spare_;
  std::vector<Trigger> triggers_;
  SliceLogPosition reached_;
  // These two advance only when the log is read, because an export is in no order.
  EventTime newest_;             ///< The greatest time of any slice.
  EventTime leading_watermark_;  ///< The greatest watermark of any slice.
  EventTime greatest_time_;      ///< The greatest time of any record.
  std::vector<ExportRecord> exported_;
};

}  // namespace tidegate
