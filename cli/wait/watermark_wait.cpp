#include "cli/wait/watermark_wait.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/time_text.hpp"
#include "connectors/iceberg/catalog.hpp"

namespace tidegate {
namespace {

/// How long the last reading may take, which begins when the timeout ends.
constexpr Duration last_reading_grace = std::chrono::seconds{3};

/// Why the partition that ends at `until` will not be whole; empty if it may be.
std::string why_incomplete(const SensorReading& reading, EventTime until) {
  for (const TimeSpan& span : reading.missing_spans) {
    if (!span.contains(until - Duration{1})) continue;
    const std::string end = span.to.finite() ? format_time(span.to) : "its end";
    if (!span.from.finite()) return "the table begins at " + end;
    // A backfill may have closed the gap in an open partition by the time that the partition is final.
    if (reading.watermark < until) break;
    return fmt::format("the table lacks lines from {} to {}", format_time(span.from), end);
  }
  return {};
}

}  // namespace

WatermarkWait::WatermarkWait(EventTime until, Duration timeout, Duration poll)
    : until_(until),
      poll_(poll),
      deadline_(timeout),
      last_reading_deadline_(timeout + std::min(last_reading_grace, forever - timeout)) {}

WatermarkWait::Result WatermarkWait::watch(const WatermarkSensor& sensor) {
  Result result;
  for (;;) {
    const bool is_last = deadline_.has_passed();
    try {
      const SensorReading reading = sensor();
      result.watermark = reading.watermark;
      result.history = reading.history;
      result.fault = why_incomplete(reading, until_);
      result.is_incomplete = !result.fault.empty();
      if (result.is_incomplete) return result;
    } catch (const iceberg::ConfigError&) {
      throw;
    } catch (const Failure& failure) {
      if (result.fault != failure.what() && !is_last) log_info("{}; waiting", failure.what());
      result.fault = failure.what();
    }
    result.reached = result.watermark >= until_;
    if (result.reached || is_last || is_overdue()) return result;
    deadline_.sleep(poll_);
  }
}

}  // namespace tidegate
