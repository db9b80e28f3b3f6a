#include "runtime/monitor/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/display_text.hpp"

namespace tidegate {
namespace {

Duration age_of(EventTime time, const SliceProgress& slice) {
  return time == EventTime::max() ? Duration{0} : slice.now - (time.finite() ? time : slice.started);
}

std::string newest_words(EventTime seen, const SliceProgress& slice) {
  if (!seen.finite()) return "it has never had a record";
  return fmt::format("its newest record is {} old",
                     display_duration(std::max(age_of(seen, slice), Duration{0})));
}

std::string slowest_words(const SliceProgress& slice) {
  if (!slice.slowest_partition) return "the source";
  return fmt::format("partition {}{}", *slice.slowest_partition,
                     slice.slowest_name.empty() ? "" : " (" + slice.slowest_name + ")");
}

/// Whether records are still arriving although progress is stuck at `stuck_at`: the newest is recent, and is
/// nearer to now than to `stuck_at`.
bool outran(EventTime seen, EventTime stuck_at, const SliceProgress& slice, Duration max_age) {
  const Duration age = age_of(seen, slice);
  return seen.finite() && age <= max_age && age < age_of(stuck_at, slice) / 2;
}

/// Finds trouble with reading the partition, which takes precedence over any cause in its records or
/// watermarks.
std::optional<Diagnosis> diagnose_reading(const SliceProgress& slice) {
  if (slice.unreachable) return Diagnosis{Owner::source, slowest_words(slice) + " cannot be reached"};
  if (!slice.unread_reason.empty()) return Diagnosis{Owner::tidegate, slice.unread_reason};
  return std::nullopt;
}

Diagnosis diagnose_silence(const SliceProgress& slice, EventTime seen, std::string_view place,
                           Duration max_age) {
  const std::string where = fmt::format("{}{}", slice.is_whole_source ? "" : "this slice of ", place);
  if (slice.upstream_seen && outran(*slice.upstream_seen, seen, slice, max_age)) {
    return {Owner::publisher, fmt::format("records arrive upstream, but nothing is published in {}: {}",
                                          where, newest_words(seen, slice))};
  }
  return {Owner::source, fmt::format("nothing new is arriving in {}: {}", where, newest_words(seen, slice))};
}

}  // namespace

std::optional<Duration> SliceProgress::lag_of(EventTime time) const {
  return time.finite() ? std::optional(std::max(now - time, Duration{0})) : std::nullopt;
}

Diagnosis diagnose_lag(const SliceProgress& slice, Duration max_age) {
  if (auto diagnosis = diagnose_reading(slice)) return *diagnosis;
  if (!slice.awaits_watermark) return diagnose_silence(slice, slice.seen, "the source", max_age);
  // The age of a watermark that has never moved counts from the start of the run, which may be too recent for
  // `outran` to see it fall behind.
  const bool never_moved = slice.complete == EventTime::min() && slice.slowest_seen.finite();
  const bool arrives = outran(slice.slowest_seen, slice.complete, slice, max_age) ||
                       (never_moved && age_of(slice.slowest_seen, slice) <= max_age);
  if (slice.follows_records || !arrives)
    return diagnose_silence(slice, slice.slowest_seen, slowest_words(slice), max_age);
  return {
      Owner::publisher,
      fmt::format("records arrive in {}, but no watermark publishes them: {}", slowest_words(slice),
                  never_moved ? "there has been none"
                              : "the last is " + display_duration(age_of(slice.complete, slice)) + " old")};
}

std::optional<Diagnosis> check_freshness(const SliceProgress& slice, const Freshness& expected,
                                         bool by_clock) {
  if (slice.complete == EventTime::max()) {
    if (slice.seen.finite() || expected.max_silence == forever) return std::nullopt;
    return Diagnosis{Owner::source, "the source has ended without a record"};
  }
  if (!by_clock) return std::nullopt;
  const Duration max_age = std::min(expected.max_lag, expected.max_silence);
  if (slice.unwritten_for > expected.max_lag) {
    return Diagnosis{
        Owner::publisher,
        fmt::format("records arrive, but their changes have waited {} for an output or store to take them",
                    display_duration(slice.unwritten_for))};
  }
  if (age_of(slice.reliable, slice) > expected.max_lag) return diagnose_lag(slice, max_age);
  if (age_of(slice.seen, slice) <= expected.max_silence) return std::nullopt;
  return diagnose_reading(slice).value_or(diagnose_silence(slice, slice.seen, "the source", max_age));
}

}  // namespace tidegate
