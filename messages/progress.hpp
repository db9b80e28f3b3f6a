#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/fold_tree.hpp"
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
  /// In a source that is made `from` a trigger: every record of this moment has been read, or is a trigger
  /// whose timeout runs.
  ArrivalTime held_through;
};

enum class Wait : std::uint8_t;

/// In a source that is made `from` a trigger: the rows whose decisions had a weaker wait than `complete`, and
/// so may differ from a backfill's.
struct WeakRows {
  void advance(const WeakRows& more) {
    wait = std::max(wait, more.wait);
    newest = std::max(newest, more.newest);
    newest_unmet = std::max(newest_unmet, more.newest_unmet);
  }

  void pack(Packer& out) const {
    out.count(static_cast<std::uint64_t>(wait)).time(newest).time(newest_unmet);
  }
  static WeakRows unpack(Unpacker& in);

  Wait wait{};       ///< The weakest.
  EventTime newest;  ///< Minus infinity if there are none.
  /// The same for the waits that were given up, as `timeout` or `lagging`. `wait` and `newest` omit them.
  EventTime newest_unmet;
};

/// How far one partition has been read. It travels behind the rows that it covers, so no actor sees a
/// watermark before the rows below it.
struct Progress {
  std::size_t partition = 0;
  Position position;      ///< The position of the last record read.
  Watermarks watermarks;  ///< In a message, only the slices that moved.
  ReaderState reader;
  /// The greatest record time of each slice, sent in the same way as `watermarks`. Only monitoring uses it.
  Watermarks seen;
  LogExtent extent;
  WeakRows weak;
};

/// One actor's view of the progress of all of a source's partitions, built from the updates that it has
/// received.
class SourceProgress {
 public:
  /// `source` must outlive this. `Progress::seen` is tracked only with `keeps_seen`, since that has a cost.
  explicit SourceProgress(const SourcePlan& source, bool keeps_seen = false)
      : source_(&source), keeps_seen_(keeps_seen) {}

  void advance(const Progress& update);

  /// The least watermark among the slice's partitions.
  EventTime watermark(std::string_view slice) const { return min_watermark(slice, false); }
  /// The least watermark among those of the slice's partitions that are not idle.
  EventTime active_watermark(std::string_view slice) const { return min_watermark(slice, true); }
  /// The source's watermarks, from which a newly discovered partition starts.
  Watermarks watermarks() const;

  ArrivalTime read_through() const { return totals().read_through; }
  /// Like `read_through`, but without unreachable partitions: waiting for those is not working off a backlog.
  ArrivalTime backlog_through() const { return totals().backlog_through; }
  bool ended() const { return totals().ended; }
  /// The extent of all partitions together, as it applies to the rows that this actor has received.
  const LogExtent& extent() const { return totals().extent; }
  const WeakRows& weak_rows() const { return weak_; }
  const std::vector<Progress>& partitions() const { return partitions_; }

  /// Saves positions, watermarks, extents and weak rows. The readers' states, `ended` included, hold for one
  /// run only and are not saved.
  void pack(Packer& out) const;
  static std::vector<Progress> unpack(Unpacker& in);

 private:
  struct Totals {
    static Totals of(const Progress& partition);
    Totals joined(const Totals& other) const;

    ArrivalTime read_through = ArrivalTime::max();
    ArrivalTime backlog_through = ArrivalTime::max();
    EventTime least_watermark = EventTime::max();  ///< Of those that are common to all slices.
    bool ended = true;
    LogExtent extent;
  };
  static const Totals nothing_known;

  const Totals& totals() const { return partitions_.empty() ? nothing_known : totals_.all(); }
  EventTime min_watermark(std::string_view slice, bool skip_idle) const;

  const SourcePlan* source_;
  bool keeps_seen_;
  std::vector<Progress> partitions_;
  WeakRows weak_;
  FoldTree<Totals> totals_;
};

}  // namespace tidegate
