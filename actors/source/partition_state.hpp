#pragma once

#include <map>
#include <string>
#include <vector>

#include "messages/log_extent.hpp"
#include "messages/promise.hpp"
#include "messages/watermarks.hpp"

namespace tidegate {

/// What a watermark source carries over a restart.
struct PartitionState {
  Position position;  ///< Of the last record read. The next two follow from the log up to it.
  Watermarks watermarks;
  ArrivalTime last_arrival;
  Watermarks start;  ///< Where a partition that appeared later began.

  /// Triggers, late records and rejects have been dealt with up to here. It is past `position` while the
  /// partition is read again to rebuild a feature.
  Position settled;
  Watermarks settled_watermarks;  ///< During a rebuild, where they stood at `settled`.
  EventTime greatest;             ///< The greatest record time up to `settled`.
  bool has_used_records = false;
  Watermarks greatest_by_slice;  ///< As `greatest`, for each slice.

  /// What outputs already hold beyond `settled`, since they are written ahead of checkpoints.
  Position late_through;
  Position rejects_through;
  std::map<std::string, std::vector<Position>> released;  ///< By trigger, in order.

  EventTime greatest_read;    ///< The greatest record time up to `position`, which a rebuild takes back.
  LogGap gap = LogGap::none;  ///< The last one that a reader met.
  EventTime complete_from;    ///< As `LogExtent`'s.

  EventTime promised;  ///< The greatest watermark that `max_delay` has given it.
  /// The watermarks that `max_delay` gave it beyond `settled` in an earlier run, in order. Answers may rest
  /// on them.
  std::vector<Promise> promises_ahead;
  /// A digest of the files of `history`, from which their records' positions follow.
  std::uint64_t history_digest = 0;
  /// By trigger, for `start = "latest"`: the last record that the partition had at the trigger's first start.
  std::map<std::string, Position> started_after;
  /// By row set: how far its rows had been sent when a rebuild began. In a cluster, not all have arrived.
  std::map<std::string, Position> rows_sent;

  /// Records are gone before the next one that will be read.
  void note_gap(LogGap found) {
    if (found == LogGap::none) return;
    gap = found;
    complete_from = EventTime::max();
  }
  /// A source that is made from a trigger writes its rejects in any order, so `released` lists them under
  /// this name, which no trigger can have.
  static constexpr const char* listed_rejects = "/rejects";
  bool has_written_reject(Position at) const;

  /// Goes back to before the first record.
  void rewind();
  /// The greatest watermarks that it has had.
  Watermarks reached() const;
  /// As `Progress::seen`.
  Watermarks seen(bool unsliced) const;
  /// The greatest position that any output has named.
  Position reported() const;

  void pack(Packer& out) const;
  static PartitionState unpack(Unpacker& in);
};

}  // namespace tidegate
