#pragma once

#include <algorithm>
#include <cstdint>

#include "base/pack.hpp"
#include "base/time.hpp"

namespace tidegate {

/// Which records a partition had lost when a reader opened it. The numbers are part of the state format.
enum class LogGap : std::uint8_t {
  none = 0,
  start = 1,   ///< Its first ones. A feature that has read them before lacks nothing.
  unread = 2,  ///< Some that nobody had read.
};

/// The times for which one partition's log is known to hold every record, or is known not to.
struct LogExtent {
  LogGap gap = LogGap::none;
  /// Records before this time may be gone. It is infinite until a record has followed the gap.
  EventTime complete_from;
  /// Compaction may have removed versions that a read from the first time to before the second would see.
  EventTime compacted_from = EventTime::max();
  EventTime compacted_until;
  EventTime greatest;  ///< Of the times of its records and watermarks.

  /// Takes in a later report on the same partition, from the same reader.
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
