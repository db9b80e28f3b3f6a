#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "scenarios/report/trace.hpp"

namespace tidegate::report {

/// How a trigger was decided. Where several share a spot in a chart, the one that is latest in this list is
/// shown.
enum class Outcome : std::uint8_t { complete, early, idle, lagging, timed_out, degraded };

struct OutcomeLook {
  std::string_view style;  ///< A CSS class.
  std::string_view meaning;
};

inline constexpr std::array<OutcomeLook, 6> outcome_looks{{
    {"complete", "complete"},
    {"early", "ingested, caught up or no wait"},
    {"idle", "idle source"},
    {"lagging", "degraded: feed past max_lag"},
    {"timeout", "degraded: timed out"},
    {"degraded", "degraded: stale, expired, partial or unavailable"},
}};

inline const OutcomeLook& look_of(Outcome outcome) {
  return outcome_looks[static_cast<std::size_t>(outcome)];
}

Duration wait_of(const Trace::Trigger& trigger);
/// Each need's status and wait, escaped.
std::string describe_answers(const Trace::Trigger& trigger);

/// The triggers of one name and slice. It points into its trace.
struct Group {
  struct Member {
    const Trace::Trigger* trigger;
    Duration wait;
    Outcome outcome;
  };

  std::string name;
  std::string slice;
  Duration timeout = forever;
  std::vector<Member> members;  ///< Never empty; shortest wait first.
  std::size_t degraded = 0;

  Duration percentile(std::size_t rank) const { return members[(members.size() * rank + 99) / 100 - 1].wait; }
  /// The members that waited at all.
  std::span<const Member> waiters() const {
    return {std::ranges::upper_bound(members, Duration::zero(), {}, &Member::wait), members.end()};
  }
};

/// Groups the triggers by name and slice. If there are more groups than fit a page, the least degraded are
/// merged into the last one.
std::vector<Group> group_triggers(const Trace& trace);

}  // namespace tidegate::report
