#pragma once

#include <functional>
#include <memory>

#include "actors/source/log_rules.hpp"
#include "actors/source/row_maker.hpp"
#include "actors/source/row_tap.hpp"
#include "actors/source/trigger_dedup.hpp"
#include "actors/source/trigger_maker.hpp"
#include "connectors/partition_reader.hpp"
#include "runtime/repair/report.hpp"
#include "runtime/repair/scope.hpp"

namespace tidegate {

/// Reads one slice's rows from one partition of the log, or from one file of an export, by the rules of the
/// live reading. One thread uses it.
class SliceReader {
 public:
  /// What to read of a partition.
  struct PartitionRange {
    std::size_t partition = 0;
    SliceLogPosition after;  ///< Where the reader starts.
    std::int64_t first = 0;  ///< Records before this position only move the watermark, and are remembered.
    std::int64_t last = 0;
  };
  /// Takes the feature's place in the scope, a row, and for an export the record's text.
  using RowCallback = std::function<void(std::size_t, const RowView&, std::string_view)>;

  /// Without a stretch, it reads an export to its end. The scope must outlive it.
  SliceReader(const RepairScope& scope, std::unique_ptr<PartitionReader> reader,
              std::optional<PartitionRange> range, ArrivalTime date);

  /// Reads one chunk. Returns false if there was none yet. The log's rows go through `filter`, unless it is
  /// null.
  bool read(std::size_t bytes, ReplayCounts& counts, RowFilter* filter, const RowCallback& take);
  bool done() const { return reader_->ended() || (range_ && reached_.position >= range_->last); }
  const std::optional<PartitionRange>& range() const { return range_; }
  EventTime watermark() const { return reached_.watermark; }
  /// The slice's records in an export, once it is done.
  std::vector<ExportRecord> take_exported() { return std::move(exported_); }

 private:
  struct Trigger {
    TriggerMaker maker;
    std::unique_ptr<TriggerDedup> dedup;  ///< Null unless it keeps resent records out of the features.
    bool matches = false;                 ///< The record in hand.
  };

  /// Nothing if the record makes rows. Otherwise why it is rejected, or an empty text if it is a repeat.
  std::optional<std::string_view> apply_rules(const Frame& frame, Record& record);
  /// Returns why the record is rejected, or nothing.
  std::string_view accept(const Frame& frame, const Bytes& bytes, ReplayCounts& counts);

  const RepairScope& scope_;
  std::unique_ptr<PartitionReader> reader_;
  std::optional<PartitionRange> range_;
  ArrivalTime date_;
  SourcePlan source_;
  RecordReader records_;
  LogRules rules_;
  std::vector<RowMaker> makers_;
  std::vector<Trigger> triggers_;
  SliceLogPosition reached_;
  // These two advance only when the log is read, because an export is in no order.
  EventTime leading_watermark_;  ///< The greatest watermark of any slice.
  EventTime greatest_time_;      ///< The greatest time of any record.
  std::vector<ExportRecord> exported_;
};

}  // namespace tidegate
