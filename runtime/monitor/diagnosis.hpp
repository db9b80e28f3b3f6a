#pragma once

#include <optional>
#include <string>

#include "plan/alerts_plan.hpp"

// The rules for when a slice is not fresh, and who has to act. They do no I/O and read no clock.
namespace tidegate {

/// What is known of one slice of a feature or source at one moment.
struct SliceProgress {
  EventTime now;  ///< The wall clock's date.
  /// When this run began. The age of a time that is still at minus infinity counts from here.
  EventTime started;
  EventTime seen, complete, published;
  /// How far the slice can be relied on: the watermark of the partitions that are not idle or, where nothing
  /// waits for a watermark, the newest record's time.
  EventTime reliable;
  bool awaits_watermark = true;
  std::optional<EventTime> upstream_seen;
  Duration unwritten_for{0};  ///< How long changes that tidegate publishes have waited for their output.

  std::optional<std::size_t> slowest_partition;  ///< The partition with the least watermark.
  std::string slowest_name;
  EventTime slowest_seen;
  bool is_whole_source = true;   ///< If not, other slices may be arriving in the same partitions.
  bool follows_records = false;  ///< With `out_of_order`, no record can leave the watermark behind.
  bool unreachable = false;
  /// Why tidegate has not read what the slice's partitions hold. It is empty if tidegate has read it all.
  std::string unread_reason;

  /// How far `time` is behind `now`; absent if it is infinite.
  std::optional<Duration> lag_of(EventTime time) const;
};

struct Diagnosis {
  Owner owner = Owner::source;
  std::string reason;
};

/// Explains why the slice has come no further. Records count as arriving if the newest is at most `max_age`
/// old.
Diagnosis diagnose_lag(const SliceProgress& slice, Duration max_age = forever);
/// Returns nothing if the slice is within the expected limits. Without `by_clock`, as in a backfill, the only
/// fault is a source that ended without a record.
std::optional<Diagnosis> check_freshness(const SliceProgress& slice, const Freshness& expected,
                                         bool by_clock);

}  // namespace tidegate
