#pragma once

#include <algorithm>
#include <cstdint>

#include "base/pack.hpp"
#include "base/time.hpp"

namespace tidegate {

/// Which records a partition had lost, as by retention, when a reader opened it. The numbers are part of the
/// state format.
enum class LogGap : std::uint8_t {
  none = 0,
  start = 1,   ///< Its first records. A feature that read them earlier lacks nothing.
  unread = 2,  ///< Records that had not been read yet.
};

/// The event times for which one partition's log is complete, and those that retention or compaction may have
/// affected.
struct LogExtent {
  LogGap gap = LogGap::none;
  /// Records before this time may be gone. It is infinite until a record has followed the gap.
  EventTime complete_from;
  /// A read at a time in [`compacted_from`, `compacted_until`) may miss a version that compaction has
  /// removed.
  EventTime compacted_from = EventTime::max();
  EventTime compacted_until;
  EventTime greatest;  ///< The greatest time of any record or watermark in the partition.

  /// Merges a later report on the same partition, from the same reader.
  void advance(const LogExtent& later) {
    gap = later.gap;
    complete_from = later.complete_from;
    compacted_from = std::min(compacted_from, later.compacted_from);
    compacted_until = std::max(compacted_until, later.compacted_until);
    greatest = std::max(greatest, later.greatest);
  }

  void pack(Packer& out) const {
    out.count(static_cast<std::uint64_t>(gap)).time(complete_from);
    out.time(compacted_from).time(compacted_until).time(greatest);
  }
  static LogExtent unpack(Unpacker& in) {
    return {unpack_gap(in), in.event_time(), in.event_time(), in.event_time(), in.event_time()};
  }
  static LogGap unpack_gap(Unpacker& in) {
    return static_cast<LogGap>(std::min(in.count(), static_cast<std::uint64_t>(LogGap::unread)));
  }
};

}  // namespace tidegate
