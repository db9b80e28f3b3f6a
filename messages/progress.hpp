#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "messages/log_extent.hpp"
#include "messages/watermarks.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// What only a partition's reader can know about it.
struct ReaderState {
  ArrivalTime read_through;  ///< Every record that the partition held at this moment has been read.
  bool unreachable = false;
  bool idle = false;
  bool ended = false;
};

/// How far one partition has come. It travels behind the rows that it speaks of.
struct Progress {
  std::size_t partition = 0;
  Position position;      ///< Of the last record read.
  Watermarks watermarks;  ///< In a message, only the slices that moved.
  ReaderState reader;
  Watermarks seen;  ///< The greatest record time of each slice, as `watermarks`. It is only for monitoring.
  LogExtent extent;
};

/// The progress of all of a source's partitions, as far as one actor has heard.
class SourceProgress {
 public:
  /// `source` must outlive this. Only one that `keeps_seen` pays for `Progress::seen`.
  explicit SourceProgress(const SourcePlan& source, bool keeps_seen = false)
      : source_(&source), keeps_seen_(keeps_seen) {}

  void advance(const Progress& update);

  /// The least watermark among the slice's partitions.
  EventTime watermark(std::string_view slice) const { return min_watermark(slice, false); }
  /// The same among those that are not idle.
  EventTime active_watermark(std::string_view slice) const { return min_watermark(slice, true); }
  /// Where a partition that appears now starts.
  Watermarks watermarks() const;

  ArrivalTime read_through() const { return totals().read_through; }
  /// The same among the partitions that can be reached: waiting for the others is not working off a backlog.
  ArrivalTime backlog_through() const { return totals().backlog_through; }
  bool ended() const { return totals().ended; }
  /// Over all partitions, for the rows that this actor has been given.
  const LogExtent& extent() const { return totals().extent; }
  const std::vector<Progress>& partitions() const { return partitions_; }

  /// Keeps positions, watermarks and extents. What the readers knew, the end too, holds for one run only.
  void pack(Packer& out) const;
  static std::vector<Progress> unpack(Unpacker& in);

 private:
  struct Totals {
    ArrivalTime read_through;
    ArrivalTime backlog_through;
    bool ended;
    LogExtent extent;
  };

  const Totals& totals() const { return totals_ ? *totals_ : compute_totals(); }
  const Totals& compute_totals() const;
  EventTime min_watermark(std::string_view slice, bool skip_idle) const;

  const SourcePlan* source_;
  bool keeps_seen_;
  std::vector<Progress> partitions_;
  /// Summed up when asked for, since many updates come in a row.
  mutable std::optional<Totals> totals_ = Totals{};
};

}  // namespace tidegate
