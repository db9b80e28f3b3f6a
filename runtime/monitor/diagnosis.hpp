#pragma once

#include <optional>
#include <string>

#include "plan/alerts_plan.hpp"

// The rules for when a slice is not fresh, and whose fault that is.
namespace tidegate {

/// What is known of one slice of a feature or source at one moment.
struct SliceProgress {
  EventTime now;      ///< By the clock.
  EventTime started;  ///< Stands in for a time that is nowhere yet.
  EventTime seen, complete, published;
  /// How far it can be relied on: the watermark of the partitions that are not idle or, where nothing waits
  /// for a watermark, the newest record.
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
  std::string
      unread_reason;  ///< Why tidegate has not read what the slice's partitions hold; empty if it has.

  /// Absent for a time that is not finite.
  std::optional<Duration> lag_of(EventTime time) const;
};

struct Diagnosis {
  Owner owner = Owner::source;
  std::string reason;
};

/// Why the slice has come no further. Records count as arriving if the newest is younger than `patience`.
Diagnosis diagnose_lag(const SliceProgress& slice, Duration max_age = forever);
/// Nothing if the slice delivers what is expected. Without `by_clock`, only an input that ended empty is
/// wrong.
std::optional<Diagnosis> check_freshness(const SliceProgress& slice, const Freshness& expected,
                                         bool by_clock);

}  // namespace tidegate
