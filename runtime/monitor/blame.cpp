#include "runtime/monitor/blame.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/wording.hpp"

namespace tidegate {
namespace {

Duration age_of(EventTime time, const SliceStanding& slice) {
  return time == EventTime::max() ? Duration{0} : slice.now - (time.finite() ? time : slice.started);
}

std::string newest_words(EventTime seen, const SliceStanding& slice) {
  if (!seen.finite()) return "it has never had a record";
  return fmt::format("its newest record is {} old",
                     duration_words(std::max(age_of(seen, slice), Duration{0})));
}

std::string holder_words(const SliceStanding& slice) {
  if (!slice.holder) return "the source";
  return fmt::format("partition {}{}", *slice.holder,
                     slice.holder_name.empty() ? "" : " (" + slice.holder_name + ")");
}

/// Whether records have kept coming for longer than they have since been away.
bool outran(EventTime seen, EventTime stuck_at, const SliceStanding& slice, Duration patience) {
  const Duration age = age_of(seen, slice);
  return seen.finite() && age <= patience && age < age_of(stuck_at, slice) / 2;
}

/// What goes before any question of records and watermarks.
std::optional<Blame> blame_reading(const SliceStanding& slice) {
  if (slice.unreachable) return Blame{Owner::source, holder_words(slice) + " cannot be reached"};
  if (!slice.not_reading.empty()) return Blame{Owner::tidegate, slice.not_reading};
  return std::nullopt;
}

Blame blame_for_silence(const SliceStanding& slice, EventTime seen, std::string_view place,
                        Duration patience) {
  const std::string where = fmt::format("{}{}", slice.is_whole_source ? "" : "this slice of ", place);
  if (slice.upstream_seen && outran(*slice.upstream_seen, seen, slice, patience)) {
    return {Owner::publisher, fmt::format("records arrive upstream, but nothing is published in {}: {}",
                                          where, newest_words(seen, slice))};
  }
  return {Owner::source, fmt::format("nothing new is arriving in {}: {}", where, newest_words(seen, slice))};
}

}  // namespace

std::optional<Duration> SliceStanding::lag_of(EventTime time) const {
  return time.finite() ? std::optional(std::max(now - time, Duration{0})) : std::nullopt;
}

Blame blame_for_lag(const SliceStanding& slice, Duration patience) {
  if (auto blame = blame_reading(slice)) return *blame;
  if (!slice.awaits_watermark) return blame_for_silence(slice, slice.seen, "the source", patience);
  // A watermark that is nowhere may have had no time to fall behind.
  const bool never_moved = slice.complete == EventTime::min() && slice.holder_seen.finite();
  const bool arrives = outran(slice.holder_seen, slice.complete, slice, patience) ||
                       (never_moved && age_of(slice.holder_seen, slice) <= patience);
  if (slice.follows_records || !arrives)
    return blame_for_silence(slice, slice.holder_seen, holder_words(slice), patience);
  return {Owner::publisher,
          fmt::format("records arrive in {}, but no watermark publishes them: {}", holder_words(slice),
                      never_moved ? "there has been none"
                                  : "the last is " + duration_words(age_of(slice.complete, slice)) + " old")};
}

std::optional<Blame> judge_freshness(const SliceStanding& slice, const Freshness& expected, bool by_clock) {
  if (slice.complete == EventTime::max()) {
    if (slice.seen.finite() || expected.max_silence == forever) return std::nullopt;
    return Blame{Owner::source, "the source has ended without a record"};
  }
  if (!by_clock) return std::nullopt;
  const Duration patience = std::min(expected.max_lag, expected.max_silence);
  if (slice.unwritten_for > expected.max_lag) {
    return Blame{
        Owner::publisher,
        fmt::format("records arrive, but their changes have waited {} for an output or store to take them",
                    duration_words(slice.unwritten_for))};
  }
  if (age_of(slice.reliable, slice) > expected.max_lag) return blame_for_lag(slice, patience);
  if (age_of(slice.seen, slice) <= expected.max_silence) return std::nullopt;
  return blame_reading(slice).value_or(blame_for_silence(slice, slice.seen, "the source", patience));
}

}  // namespace tidegate
