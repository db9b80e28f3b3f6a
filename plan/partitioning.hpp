#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time_span.hpp"

namespace tidegate {

/// How a table is cut by time. A partition is identified by its start. The infinities stay as they are.
struct Partitioning {
  /// Reads what `text` wrote. Nothing for any other text.
  static std::optional<Partitioning> parse(std::string_view text);
  /// Such as `1h` or `1d@Europe/Berlin`.
  std::string text() const;

  /// The partition that holds the time.
  TimeSpan span(EventTime time) const;
  EventTime start(EventTime time) const { return span(time).from; }
  EventTime end(EventTime time) const { return span(time).to; }
  /// The start of the partition that leads up to this time.
  EventTime before(EventTime time) const { return start(time - Duration{1}); }
  /// The first start at or after the time.
  EventTime round_up(EventTime time) const { return end(time - Duration{1}); }
  /// Such as `date=2026-01-01`, `date=2026-01-01/hour=10` or `date=2026-01-01/hour=10/minute=15`.
  std::string name(EventTime start) const;
  /// The inverse of `name`. Nothing for any other text.
  std::optional<EventTime> start_of_named(std::string_view partition) const;

  bool operator==(const Partitioning&) const = default;

  Duration length{0};  ///< It divides a day. Zero leaves it to an Iceberg table's partition spec.
  /// Empty for UTC. What its clocks repeat stays in the partition that was open, so that names are unique.
  std::string zone;
};

/// The first and the last days that a time can have are cut short, so they cannot be partitions.
inline constexpr TimeSpan partitioned_times{EventTime{EventTime::min().nanos + 1} + std::chrono::days{2},
                                            EventTime{EventTime::max().nanos - 1} - std::chrono::days{2}};

}  // namespace tidegate
